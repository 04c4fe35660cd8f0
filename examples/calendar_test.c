// A test with a bug in the code under test. It passes for 2024 and fails for 2000.
//
// The assertion says only that a date is wrong. The trace shows why: long before it, one branch in
// is_leap_year() goes the other way.
#include <assert.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

struct date {
	int year, month, day; // all from 1
};

struct calendar {
	int year;
	int month_days[12];
};

// The bug: a year that 400 divides is a leap year after all.
static inline __attribute__((always_inline)) bool is_leap_year(int year)
{
	if (year % 100 == 0)
		return false;
	return year % 4 == 0;
}

static struct calendar make_calendar(int year)
{
	struct calendar calendar = { year, { 31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31 } };
	if (is_leap_year(year))
		calendar.month_days[1]++;
	return calendar;
}

static struct date next_day(const struct calendar *calendar, struct date date)
{
	if (date.day < calendar->month_days[date.month - 1])
		return (struct date){ date.year, date.month, date.day + 1 };
	if (date.month < 12)
		return (struct date){ date.year, date.month + 1, 1 };
	return (struct date){ date.year + 1, 1, 1 };
}

static struct date due_date(const struct calendar *calendar, struct date issued, int term_days)
{
	struct date date = issued;
	for (int i = 0; i < term_days; i++)
		date = next_day(calendar, date);
	return date;
}

static void test_invoice_is_due_after_90_days(int year)
{
	struct calendar calendar = make_calendar(year);
	struct date due = due_date(&calendar, (struct date){ year, 1, 15 }, 90);

	// The C library turns "January 105" into a real date.
	struct tm expected = { .tm_year = year - 1900, .tm_mon = 0, .tm_mday = 15 + 90 };
	timegm(&expected);
	assert(due.month == expected.tm_mon + 1 && due.day == expected.tm_mday);
}

int main(int argc, char **argv)
{
	// $YEAR stands in for the clock: the same command passes in one year and fails in another.
	const char *year = argc > 1 ? argv[1] : getenv("YEAR");
	if (!year)
		year = "2024";
	test_invoice_is_due_after_90_days(atoi(year));
	puts("ok");
	return 0;
}
