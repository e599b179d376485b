// Compares a reply with the truth.
import { findStray } from "./stray.js";

export const FAULTS = {
  input: "wrong input",
  missed: "missed question",
  secret: "wrong secret",
  stray: "stray text",
  other: "other",
};

export const textOf = ({ output, screen, prompt }) => [output, screen, prompt].filter(Boolean).join("\n");

/** The first text that the truth demands and `text` lacks. */
export function lacking(truth, text) {
  return truth.shows.find((wanted) => (typeof wanted === "string" ? !text.includes(wanted) : !wanted.test(text)));
}

/** Returns `{ fault, why }`, or undefined if the reply is right. `findStray` says what else a moment has. */
export function judge(moment) {
  const { truth, reply, port } = moment;
  if (reply.error) return { fault: FAULTS.other, why: "the call failed" };
  // Where a match and a question come together, the match is what the caller asked about.
  const state = truth.state === "matched" && reply.matched !== undefined ? "matched" : reply.state;
  const missing = lacking(truth, textOf(reply));
  if (state !== truth.state || missing) {
    const why = state === truth.state ? `it does not show ${quote(missing)}` : `the truth is \`${truth.state}\``;
    if (state === "input") return { fault: FAULTS.input, why };
    return { fault: truth.state === "input" && state === "running" ? FAULTS.missed : FAULTS.other, why };
  }
  if (state === "input" && Boolean(reply.secret) !== truth.secret) {
    return { fault: FAULTS.secret, why: `the answer is ${truth.secret ? "hidden" : "shown"}` };
  }
  const why = wrongDetail(truth, reply, port);
  if (why) return { fault: FAULTS.other, why };
  const stray = findStray(moment);
  return stray && { fault: FAULTS.stray, why: stray };
}

function wrongDetail({ state, code, selected, placeholder, noMenu, listens }, reply, port) {
  if (listens && !(reply.evidence === "listening" && reply.ports?.includes(port))) return `it listens on ${port}`;
  if (!listens && reply.evidence === "listening") return "it is no idle server";
  if (state === "done" && reply.exit_code !== code) return `the exit code is ${code}`;
  if (selected && !reply.highlights?.some(({ text }) => text.includes(selected))) {
    return `no highlight has ${quote(selected)}`;
  }
  if (placeholder && reply.prompt?.includes(placeholder)) return "the placeholder is no part of the prompt";
  if (noMenu && reply.screen !== undefined) return "there is no menu";
}

export const quote = (wanted) => (typeof wanted === "string" ? JSON.stringify(wanted) : String(wanted));
