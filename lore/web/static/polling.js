// Following what the event stream does not tell of, since it is not in the log: sync, runs and the index.

import { get, refresh } from "./api.js";

let latestWatch = 0;

/** Gets a reply, and asks again every so often while this view is open. The view is drawn again once it differs. */
export async function getAndWatch(path, params, seconds) {
  const thisWatch = ++latestWatch;
  const address = location.href;
  let reply = null;
  const isOpen = () => thisWatch === latestWatch && location.href === address;

  async function check() {
    if (!isOpen()) return;
    if (!document.hidden) {
      const latest = await get(path, params).catch(() => null); // drawing again shows the error
      if (!isOpen()) return;
      if (JSON.stringify(latest) !== JSON.stringify(reply)) refresh();
    }
    setTimeout(check, seconds * 1000);
  }

  try {
    reply = await get(path, params);
    return reply;
  } finally {
    setTimeout(check, seconds * 1000); // also after an error, which may pass
  }
}
