import type { JSX } from "preact";
import { Icon } from "./elements.tsx";

const THEME_KEY = "tagent.theme.v1";
const root = document.documentElement;

// With no theme chosen, the page follows the system.
root.dataset.theme = localStorage.getItem(THEME_KEY) ?? "";

export function ThemeButton(): JSX.Element {
  return (
    <button type="button" class="quiet" aria-label="Switch theme" title="Switch theme" onClick={toggle}>
      <Icon name="theme" />
    </button>
  );
}

function toggle(): void {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const next = (root.dataset.theme || system) === "dark" ? "light" : "dark";
  root.dataset.theme = next === system ? "" : next;
  localStorage.setItem(THEME_KEY, root.dataset.theme);
}
