// xterm.js styles its cells with `<style>` elements and `style` attributes, which the page's policy forbids. This sends
// both through the CSS object model, which markup cannot reach. It has to change the page's own document, since xterm.js
// uses its `documentOverride` for only some of its elements.

const createElement = document.createElement.bind(document);

document.createElement = (tag: string, options?: ElementCreationOptions): HTMLElement => {
  if (tag === "style") return createStyleStandIn();
  const element = createElement(tag, options);
  if (tag === "span") element.setAttribute = setAttribute;
  return element;
};

function setAttribute(this: HTMLElement, name: string, value: string): void {
  if (name === "style") this.style.cssText = value;
  else HTMLElement.prototype.setAttribute.call(this, name, value);
}

function createStyleStandIn(): HTMLElement {
  const sheet = new CSSStyleSheet();
  document.adoptedStyleSheets = [...document.adoptedStyleSheets, sheet];
  const remove = (): void => {
    document.adoptedStyleSheets = document.adoptedStyleSheets.filter((other) => other !== sheet);
  };
  return Object.defineProperties(createElement("template"), {
    textContent: { set: (rules: string) => sheet.replaceSync(rules) },
    remove: { value: remove },
  });
}
