// Fetches this page every second, and patches the .live elements to match. Existing nodes are reused, which
// preserves focus, clicks, scroll position, open <details> elements and typed text.
async function refreshPage() {
  const response = await fetch(location.origin + location.pathname + location.search, {signal: AbortSignal.timeout(3000)});
  if (!response.ok) throw new Error(response.statusText);
  const updated = new DOMParser().parseFromString(await response.text(), "text/html");
  // Skip the update between mousedown and mouseup, because moving the control would cancel the click.
  if (document.querySelector("a:active, button:active, summary:active")) return;
  for (const element of document.querySelectorAll(".live")) patchNode(element, updated.getElementById(element.id));
}

// Modifying selected text would clear the selection, so a card with a selection is marked as paused and not
// updated.
function pauseIfSelected(node) {
  const selection = getSelection();
  const paused = node.matches?.(".card, #clock") && !selection.isCollapsed && selection.containsNode(node, true);
  if (paused) node.classList.add("paused");
  return paused;
}

function patchNode(node, updated) {
  if (node.isEqualNode(updated) || pauseIfSelected(node)) return;
  if (!(node instanceof Element)) {
    node.data = updated.data;
    return;
  }
  for (const name of new Set([...node.getAttributeNames(), ...updated.getAttributeNames()])) {
    if (updated.hasAttribute(name)) node.setAttribute(name, updated.getAttribute(name));
    else if (name !== "open") node.removeAttribute(name);
  }

  const unmatchedChildren = [...node.childNodes];
  const children = [...updated.childNodes].map(child => {
    const index = unmatchedChildren.findIndex(existing => existing.nodeName === child.nodeName && existing.id === child.id);
    if (index < 0) return child;
    const [existing] = unmatchedChildren.splice(index, 1);
    patchNode(existing, child);
    return existing;
  });
  for (const obsolete of unmatchedChildren) obsolete.remove();
  children.forEach((child, i) => {
    // Remove preceding text nodes instead of moving an element, because a move resets the element's state.
    while (node.childNodes[i] instanceof Text && node.childNodes[i] !== child) node.childNodes[i].remove();
    if (node.childNodes[i] !== child) node.insertBefore(child, node.childNodes[i] ?? null);
  });
}

async function restoreTrace(traceID) {
  const url = new URL("restore", location.origin + location.pathname);
  const headers = {"Content-Type": "application/json"};
  const response = await fetch(url, {method: "POST", headers, body: JSON.stringify({trace_ids: [traceID]})});
  const result = await response.json().catch(() => ({error: response.statusText}));
  if (result.error || result.failed_members) throw new Error(result.error ?? result.failed_members.join("; "));
  if (result.incomplete_traces) throw new Error("some of its records have aged out of the archive, or are corrupt");
}

document.addEventListener("click", async event => {
  if (event.target.id !== "restore") return;
  const notice = document.getElementById("restore-error");
  notice.hidden = true;
  try {
    await restoreTrace(event.target.dataset.traceId);
    await refreshPage();
  } catch (error) {
    notice.textContent = `The restore did not complete: ${error.message}`;
    notice.hidden = false;
  }
});

(async () => {
  for (;;) {
    await new Promise(resolve => setTimeout(resolve, 1000));
    if (document.hidden) continue;
    const failed = await refreshPage().then(() => false, () => true);
    document.body.classList.toggle("stale", failed);
  }
})();
