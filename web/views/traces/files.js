// From what was dropped or picked to the bodies of uploads, one for each trace.
import { dialog } from '../../lib/dialog.js';
import { h } from '../../lib/dom.js';

/** Stops the walk of a folder that was dropped by mistake, such as a home folder. */
const MAX_FILES = 20_000;

/** These need other files, which may be the ones that come with them. */
const LEADS_OTHERS = /\.json$|^perf.*\.data|^vmcore/;

/** @typedef {{ path: string, file: File }} Member */
/** @typedef {{ label: string, bytes: number, body: Blob | FormData, members: Member[] }} Parcel */

/**
 * @param {FileSystemEntry} entry
 * @param {Member[]} members
 */
async function walk(entry, members) {
  if (entry.isFile) {
    if (members.length === MAX_FILES) throw new Error(`There are over ${MAX_FILES} files. Upload them as an archive.`);
    /** @type {File} */
    const file = await new Promise((resolve, reject) => /** @type {FileSystemFileEntry} */ (entry).file(resolve, reject));
    members.push({ path: entry.fullPath.slice(1), file });
    return;
  }
  const reader = /** @type {FileSystemDirectoryEntry} */ (entry).createReader();
  for (;;) {
    /** @type {FileSystemEntry[]} */
    const batch = await new Promise((resolve, reject) => reader.readEntries(resolve, reject));
    if (!batch.length) return;
    for (const child of batch) await walk(child, members);
  }
}

/**
 * @param {FileList | null} files
 * @returns {Member[]}
 */
export function pickedMembers(files) {
  return [...files ?? []].map((file) => ({ path: file.webkitRelativePath || file.name, file }));
}

/** @param {DataTransfer} transfer */
export async function droppedMembers(transfer) {
  // The browser empties the transfer at the first await.
  const entries = [...transfer.items].map((item) => item.webkitGetAsEntry()).filter((entry) => entry !== null);
  if (!entries.some((entry) => entry.isDirectory)) return pickedMembers(transfer.files);
  /** @type {Member[]} */
  const members = [];
  for (const entry of entries) await walk(entry, members);
  if (!members.length) throw new Error('The folder has no files.');
  return members;
}

/**
 * @param {string} label
 * @param {Member[]} members
 * @returns {Parcel}
 */
function parcel(label, members) {
  const bytes = members.reduce((sum, { file }) => sum + file.size, 0);
  if (members.length === 1) return { label, bytes, body: members[0].file, members };
  const body = new FormData();
  for (const { path, file } of members) body.append('file', file, path);
  return { label, bytes, body, members };
}

/**
 * A parcel for each file or folder at one depth.
 * @param {Member[]} members
 * @param {number} depth
 */
function parcelsAt(members, depth) {
  const groups = Map.groupBy(members, ({ path }) => path.split('/').slice(0, depth).join('/'));
  return [...groups].map(([label, own]) => parcel(label, own));
}

/**
 * What a folder holds, from the first level at which it holds several things that are not hidden. Else nothing.
 * @param {Parcel} folder
 */
export function contentsOf({ members }) {
  for (let depth = 1; members.some(({ path }) => path.split('/').length >= depth); depth++) {
    const contents = parcelsAt(members, depth).filter(({ label }) => !label.split('/').at(-1)?.startsWith('.'));
    if (contents.length > 1) return contents;
  }
  return [];
}

/**
 * @param {string} leader
 * @param {number} others
 * @returns {Promise<'one' | 'several' | null>} null if cancelled
 */
async function askHowMany(leader, others) {
  const one = h('input', { type: 'radio', name: 'grouping', checked: true });
  const confirmed = await dialog({ title: 'One trace, or several?', action: 'Upload' },
    h('label', null, one, ` One: ${leader} with the files that it needs`),
    h('label', null, h('input', { type: 'radio', name: 'grouping' }), ` ${others + 1} traces: one for each file or folder`));
  if (!confirmed) return null;
  return one.checked ? 'one' : 'several';
}

/**
 * Each file or folder is a trace. If one may need the others, the user is asked, since the server
 * would keep one trace of a mixed upload and leave the rest out.
 * @param {Member[]} members
 */
export async function parcels(members) {
  const tops = parcelsAt(members, 1);
  const leader = members.find(({ path }) => !path.includes('/') && LEADS_OTHERS.test(path))?.path;
  const answer = leader && tops.length > 1 ? await askHowMany(leader, tops.length - 1) : 'several';
  if (answer === 'one') return [parcel(`${leader} and ${tops.length - 1} more`, members)];
  return answer ? tops : [];
}
