import { normalise, type ProgramCall, type Surroundings, textOf } from "./call.ts";
import { usageOf } from "./options.ts";
import { type ReadScript, readScript } from "./read-script.ts";
import { type Objection, quote, refuse } from "./rules.ts";

type Test = (call: ProgramCall) => boolean;

/** Programs that come in one variant for each file system, as `mkfs.ext4` does. */
const FAMILIES = new Set(["mkfs", "fsck", "mount"]);

export function checkBlockList(script: ReadScript, blocked: readonly string[]): Objection | undefined {
  for (const entry of blocked) {
    const found = findEntry(script, entry.trim());
    if (found) return refuse("block-list", `${quote(found)} matches ${quote(entry)} on the block list.`);
  }
  return undefined;
}

/** Returns the text that matches. An entry of several commands matches a script that has them all. */
function findEntry(script: ReadScript, entry: string): string | undefined {
  const pattern = readScript(entry);
  if (pattern.syntaxError) return script.text.toLowerCase().includes(entry.toLowerCase()) ? script.text : undefined;
  const found = byPipeline(pattern.calls.filter((call) => !call.wraps)).map((stages) => findStages(script, stages));
  if (found.includes(undefined)) return undefined;
  return found.length === 1 && found[0]?.program ? textOf(found[0].words) : found[0] && script.text;
}

function findStages({ calls }: ReadScript, stages: readonly ProgramCall[]): ProgramCall | undefined {
  const tests = stages.map(testFor);
  if (tests.length === 1) return calls.find((call) => tests[0]?.(call));
  return byPipeline(calls).find((pipeline) => {
    let passed = 0;
    for (const call of pipeline) if (tests[passed]?.(call)) passed++;
    return passed === tests.length;
  })?.[0];
}

/** Groups calls by their pipeline. A call outside any pipeline is a group of its own. */
function byPipeline(calls: readonly ProgramCall[]): ProgramCall[][] {
  const groups = new Map<object, ProgramCall[]>();
  for (const call of calls) {
    const key = call.place.pipeline ?? call;
    const group = groups.get(key) ?? [];
    group.push(call);
    groups.set(key, group);
  }
  return [...groups.values()];
}

function testFor(pattern: ProgramCall): Test {
  const matchesWords = wordTestFor(pattern);
  return (call) =>
    matchesWords(call) &&
    standsAlike(call.place, pattern.place) &&
    pattern.redirects.every(({ writes, path }) =>
      call.redirects.some((to) => to.writes === writes && to.path === path),
    );
}

function wordTestFor(pattern: ProgramCall): Test {
  const [first, second] = pattern.words.map(({ text }) => normalise(text));
  if (first === undefined) return () => pattern.redirects.length > 0;
  const wanted = usageOf(pattern);
  const subcommand = second !== undefined && /^[a-z][\w-]*$/.test(second) ? second : undefined;
  // An entry that is only an option or a path, such as `/etc/shadow`, is meant for any program.
  const standsAlone = second === undefined && /^[-/~]/.test(first);
  return (call) => {
    if (standsAlone && mentions(call, first)) return true;
    if (!isProgram(call.program, pattern.program)) return false;
    const { options, operands, subcommands } = usageOf(call);
    return (
      [...wanted.options].every((option) => options.has(option)) &&
      wanted.operands.every((operand) => operands.includes(operand)) &&
      (subcommand === undefined || subcommands.includes(subcommand))
    );
  };
}

function mentions({ words, redirects }: ProgramCall, text: string): boolean {
  return words.some((word) => normalise(word.text) === text) || redirects.some(({ path }) => path === text);
}

function isProgram(program: string, wanted: string): boolean {
  return program === wanted || (FAMILIES.has(wanted) && program.startsWith(`${wanted}.`));
}

function standsAlike(place: Surroundings, wanted: Surroundings): boolean {
  return (
    wanted.wrappers.every((wrapper) => place.wrappers.includes(wrapper)) &&
    wanted.loops.every(({ kind }) => place.loops.some((loop) => loop.kind === kind)) &&
    (!wanted.background || place.background === true) &&
    (!wanted.definition || place.definition?.name === wanted.definition.name)
  );
}
