// The daemon words its remedies for the API's callers, and stored warnings keep those words. Here
// each becomes the control that does the same. tests/web/frame.test.js looks for any that is missing.

const BINARIES = '“Binaries” in the trace’s title bar';

/** @type {[RegExp, string][]} */
const REWORDINGS = [
  [/POST \/v1\/modules adds one/, `add it with ${BINARIES}`],
  [/POST \/v1\/modules(\?.*)?/, BINARIES],
  [/to POST \/v1\/traces/, 'with “Upload files” in the list of traces'],
  [/GET \/v1\/traces lists them/, 'it was deleted, has expired, or is on another server'],
  [/GET \/v1\/traces\/\S+ returns when it is/, 'try again in a moment'],
  [/give its .* as GET \/v1\/failures lists them/, 'choose a failure under “Failures”'],
  [/, or delete it with evenIfPinned=true.*/, ''],
  [/: send "Authorization: Bearer TOKEN".*/, ': try again, and give one'],
  [/: use one that has it$/, ': click “Forget token”, and give one that has it'],
  [/pick one with the "description" option: /, 'choose among '],
  [/For an archive or a compressed file in a local folder, name that file/, 'An archive in a folder must be uploaded by itself'],
  [/; format=ndjson has them all/, ''],
  [/^parameter "cursor" must be .*/, 'this link names no page of the list'],
  [/^parameter "(\w+)"/, '“$1”'],
];

/** @param {string} message of the daemon */
export function withPageRemedy(message) {
  return REWORDINGS.reduce((text, [pattern, words]) => text.replace(pattern, words), message);
}
