// The command that opens the cursor's moment in GDB.
import { url } from '../../lib/api.js';
import { copyable } from '../../lib/controls.js';
import { dialog } from '../../lib/dialog.js';
import { h } from '../../lib/dom.js';
import { token } from '../../lib/token.js';

/** @param {import('./thread.js').Thread} thread @param {import('./position.js').Position} position */
export function gdbButton(thread, position) {
  function onclick() {
    const server = url('/').replace(/\/$/, '').replaceAll("'", '%27');
    const id = thread.path.split('/').at(-1);
    dialog({ title: 'Open this moment in GDB' },
      copyable(`tracedepot gdb --server '${server}' --thread ${thread.tid} --at ${position.at} ${id}`),
      h('p', null, 'It fetches the binaries and the source. GDB can then run forwards or backwards from here.',
        token() ? ' Put your token in TRACEDEPOT_TOKEN first.' : null));
  }
  return h('button', { title: 'Show the command that opens the cursor in GDB', onclick }, 'GDB');
}
