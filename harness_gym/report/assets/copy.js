// A page that is served without TLS has no clipboard, and then the text is only selected.
for (const button of document.querySelectorAll("button.copy")) {
  const text = button.closest(".passage").querySelector("p");
  button.onclick = async () => {
    try {
      await navigator.clipboard.writeText(text.textContent);
      button.textContent = "Copied";
    } catch {
      getSelection().selectAllChildren(text);
      button.textContent = "Selected, for you to copy";
    }
  };
}
