"""Figures beside their baselines, in Markdown."""


def figure(value, unit=""):
    return f"{value:.{3 if value < 1 else 2 if value < 100 else 0}f} {unit}".strip()


def ratio(row):
    if row.value < row.baseline:
        return f"1/{row.baseline / row.value:.1f}"
    return f"{row.value / row.baseline:.1f}"


def print_table(rows):
    cells = [["Measurement", "tracedepot", "Baseline", "Baseline's figure", "Ratio"]]
    cells += [[row.what, figure(row.value, row.unit), row.baseline_name,
               figure(row.baseline, row.unit), ratio(row)] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells)]
    cells.insert(1, ["-" * width for width in widths])
    for line in cells:
        print("|", " | ".join(map(str.ljust, line, widths)), "|")
