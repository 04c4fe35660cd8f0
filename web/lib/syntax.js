// Tells comments, literals and keywords apart in C, C++, Rust and Go. It only chooses colours, so it may err.

/** @typedef {{ text: string, kind: 'comment' | 'string' | 'number' | 'keyword' | null }} Token */

const C = `alignas alignof asm auto bool break case catch char class const constexpr continue decltype default delete do double else enum
  explicit extern false float for friend goto if inline int long namespace new noexcept nullptr NULL operator override private protected
  public return short signed sizeof static struct switch template this throw true try typedef typename union unsigned using virtual void
  volatile while`;
const RUST = `as async await break const continue crate dyn else enum extern false fn for if impl in let loop match mod move mut pub ref
  return self Self static struct super trait true type unsafe use where while`;
const GO = `break case chan const continue default defer else fallthrough false for func go goto if import interface map nil package range
  return select struct switch true type var`;

/** @type {[RegExp, Set<string>][]} */
const LANGUAGES = /** @type {const} */ ([[/\.(c|cc|cpp|cxx|c\+\+|h|hh|hpp|hxx|inc|inl|ipp|tcc)$/i, C], [/\.rs$/, RUST], [/\.go$/, GO]])
  .map(([names, words]) => [names, new Set(words.split(/\s+/))]);

const TOKEN = /(\/\/.*|\/\*.*?(?:\*\/|$))|("(?:\\.|[^"\\])*"?|'(?:\\.[^']{0,8}|[^'\\])'|`[^`]*`)|(\d[\w.]*)|(^\s*#\s*[a-z]+|[A-Za-z_]\w*)/g;

/**
 * Whether an excerpt begins inside a comment.
 * @param {string[]} lines
 */
function beginsInComment(lines) {
  const [first] = lines.join('\n').match(/\/\*|\/\/|"|\*\//) ?? [];
  return first === '*/' || /^\s*\*( |$)/.test(lines[0] ?? '');
}

/**
 * The tokens of each line, which together are its whole text.
 * @param {string[]} lines that follow each other
 * @param {string | null} file whose name tells the language
 * @returns {Token[][]}
 */
export function tokenise(lines, file) {
  const keywords = LANGUAGES.find(([names]) => names.test(file ?? ''))?.[1];
  if (!keywords) return lines.map((text) => [{ text, kind: null }]);
  let inComment = beginsInComment(lines);
  return lines.map((line) => {
    /** @type {Token[]} */
    const tokens = [];
    let at = 0;
    /** @type {(end: number, kind: Token['kind']) => void} */
    const take = (end, kind) => {
      if (end > at) tokens.push({ text: line.slice(at, end), kind });
      at = end;
    };
    if (inComment) {
      inComment = !line.includes('*/');
      take(inComment ? line.length : line.indexOf('*/') + 2, 'comment');
    }
    TOKEN.lastIndex = at;
    for (const { 0: text, 1: comment, 2: string, 3: number, 4: word, index } of line.matchAll(TOKEN)) {
      if (word && !keywords.has(word) && !word.includes('#')) continue;
      take(index, null);
      take(index + text.length, comment ? 'comment' : string ? 'string' : number ? 'number' : 'keyword');
      if (comment) inComment = /^\/\*(?!.*\*\/$)/.test(comment);
    }
    take(line.length, null);
    return tokens;
  });
}
