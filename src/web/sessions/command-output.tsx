import type { ComponentChildren, JSX, TargetedEvent } from "preact";
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import { Failure, Icon } from "../elements.tsx";
import { useAction, useLoaded } from "../hooks.ts";
import { saveFile } from "./downloads.ts";
import { loadPage, loadWhole, type OutputPage, type OutputSource, type PageAnchor } from "./output-pages.ts";

const REFRESH_MS = 1000;
const TYPING_PAUSE_MS = 200;
/** Output up to this length is taken in at a glance, and needs no tools. */
const SHORT = { lines: 15, characters: 2000 };
/** How many earlier lines are shown above a line that a search has found. */
const LINES_BEFORE = 100;
/** A longer line shows only its two ends, and what a search has found in it. */
const LINE_LENGTH = 20_000;

interface View {
  position: PageAnchor;
  search: string;
  /** The line that the person has gone to. */
  target?: number;
}

interface Props extends OutputSource {
  isRunning: boolean;
  fileName: string;
}

/** A command's output, a page at a time. It opens at the end. */
export function CommandOutput({ id, command, isRunning, fileName }: Props): JSX.Element {
  const [view, setView] = useState<View>({ position: {}, search: "" });
  const [typed, setTyped] = useState("");
  const download = useAction();
  useEffect(() => {
    if (typed === view.search) return;
    const search = (): void => setView({ position: typed === "" ? {} : { from: 1 }, search: typed });
    const timer = setTimeout(search, TYPING_PAUSE_MS);
    return () => clearTimeout(timer);
  }, [typed, view.search]);
  const { value, error } = useLoaded(
    async (signal) => ({ view, page: await loadPage({ id, command }, view.position, patternOf(view.search), signal) }),
    [view],
    isRunning ? REFRESH_MS : undefined,
  );
  if (!value) return error ? <Failure error={error} /> : <p class="output muted">Loading…</p>;

  const { page } = value;
  const goTo = (target: number): void => {
    setTyped("");
    setView({ position: { from: Math.max(1, target - LINES_BEFORE) }, search: "", target });
  };
  const length = page.lines.reduce((sum, { text }) => sum + text.length, 0);
  const isShort = page.total <= SHORT.lines && length <= SHORT.characters && !page.hasEarlier && !page.hasLater;
  return (
    <>
      {(!isShort || typed !== "" || value.view.search !== "" || "from" in view.position) && (
        <div class="output-tools">
          <input
            type="search"
            aria-label="Search the output"
            placeholder="Search"
            value={typed}
            onInput={({ currentTarget }) => setTyped(currentTarget.value)}
          />
          <small class="muted" role="status">
            {describe(page, value.view.search)}
          </small>
          <Pager page={page} onMove={(position) => setView({ position, search: view.search })} />
          <button
            type="button"
            disabled={download.isBusy}
            onClick={() => download.run(async () => saveFile(await loadWhole({ id, command }), fileName))}
          >
            <Icon name="download" /> Download
          </button>
        </div>
      )}
      <Failure error={download.error ?? error} />
      {page.dropped && <p class="output muted">The log no longer holds all of this output.</p>}
      {page.total === 0 && <p class="output muted">No output.</p>}
      {page.lines.length > 0 && <Lines {...value} onChoose={goTo} />}
    </>
  );
}

/** A button that cannot move stays in the tab order, since it may have the focus when the last page arrives. */
function Pager({ page, onMove }: { page: OutputPage; onMove(position: PageAnchor): void }): JSX.Element | null {
  const { lines, hasEarlier, hasLater } = page;
  if (!hasEarlier && !hasLater) return null;
  const moves: [label: string, isPossible: boolean, position: PageAnchor][] = [
    ["Start", hasEarlier, { from: 1 }],
    ["Earlier", hasEarlier, { to: (lines[0]?.number ?? 1) - 1 }],
    ["Later", hasLater, { from: (lines.at(-1)?.number ?? 0) + 1 }],
    ["End", hasLater, {}],
  ];
  return (
    <span class="pager">
      {moves.map(([label, isPossible, position]) => (
        <button key={label} type="button" aria-disabled={!isPossible} onClick={() => isPossible && onMove(position)}>
          {label}
        </button>
      ))}
    </span>
  );
}

/** A page's lines. The style sheet draws their numbers, so that copied text has none. */
function Lines({ page, view, onChoose }: { page: OutputPage; view: View; onChoose(line: number): void }): JSX.Element {
  const box = useRef<HTMLPreElement>(null);
  const isAtEnd = useRef(false);
  useLayoutEffect(() => {
    const element = box.current;
    const target = element?.querySelector<HTMLElement>(".target");
    isAtEnd.current = !("from" in view.position);
    element?.scrollTo({ top: target ? target.offsetTop - element.clientHeight / 3 : 0 });
    if (target) element?.focus({ preventScroll: true });
    element?.closest("details")?.scrollIntoView({ block: "nearest" });
  }, [view]);
  useLayoutEffect(() => {
    if (isAtEnd.current) box.current?.scrollTo({ top: box.current.scrollHeight });
  }, [page]);
  const noteScroll = ({ currentTarget: element }: TargetedEvent<HTMLPreElement>): void => {
    isAtEnd.current = element.scrollHeight - element.scrollTop - element.clientHeight < 2;
  };
  const digits = String(page.total).length;
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: the keyboard has to be able to scroll it
    <pre ref={box} class="output lines" tabIndex={0} style={{ "--digits": digits }} onScroll={noteScroll}>
      {page.lines.map(({ number, text }) => (
        <span key={number} class={number === view.target ? "target" : undefined} data-number={number}>
          {view.search !== "" && (
            <button
              type="button"
              aria-label={`Go to line ${number}`}
              title="Show in place"
              onClick={() => onChoose(number)}
            />
          )}
          {marked(text, view.search)}
        </span>
      ))}
    </pre>
  );
}

function describe({ lines, total, hasEarlier, hasLater }: OutputPage, search: string): string {
  const [first, last, all] = [lines[0]?.number, lines.at(-1)?.number, total].map((number) => number?.toLocaleString());
  const isPart = hasEarlier || hasLater;
  if (search === "") return isPart ? `Lines ${first}–${last} of ${all}` : `${all} ${total === 1 ? "line" : "lines"}`;
  if (isPart) return `Matches in lines ${first}–${last} of ${all}`;
  return `${lines.length} of ${all} lines ${lines.length === 1 ? "matches" : "match"}`;
}

/** A regex that matches the search text literally. */
function patternOf(search: string): string | undefined {
  return search === "" ? undefined : search.replace(/[$()*+.?[\\\]^{|}]/g, "\\$&");
}

function marked(text: string, search: string): ComponentChildren {
  const pattern = patternOf(search);
  if (pattern === undefined) return shortened(text);
  // A long line may hold a great many matches. Marking the first is enough to show why the line is listed.
  const parts =
    text.length > LINE_LENGTH
      ? new RegExp(`^(.*?)(${pattern})(.*)$`, "is").exec(text)?.slice(1)
      : text.split(new RegExp(`(${pattern})`, "i"));
  return (parts ?? [text]).map((part, index) => (index % 2 === 1 ? <mark key={index}>{part}</mark> : shortened(part)));
}

function shortened(text: string): ComponentChildren {
  if (text.length <= LINE_LENGTH) return text;
  const note = <em> … {(text.length - LINE_LENGTH).toLocaleString()} more characters are in the download … </em>;
  return [text.slice(0, LINE_LENGTH / 2), note, text.slice(-LINE_LENGTH / 2)];
}
