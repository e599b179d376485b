import { type ProgramCall, textOf } from "./call.ts";
import { usageOf } from "./options.ts";
import { type Objection, quote, refuse } from "./rules.ts";

const SYSTEM_DIRECTORY =
  /^\/(bin|boot|dev|etc|home|lib(32|64)?|opt|proc|root|sbin|srv|sys|usr(\/(s?bin|lib(64)?|local|share))?|var(\/lib)?)?$/;
const HOME_DIRECTORY = /^(~[\w-]*|\/(home|users)\/[^/]+)$/;
const WORKING_DIRECTORY = /^(\*|\.|\.\.(\/\.\.)*)$/;
const HARMLESS_DEVICE = /^\/dev\/(null|zero|full|stdin|stdout|stderr|tty|fd\/[^/]+|shm\/.+)$/;
const LOOP_EXITS = new Set(["break", "exit", "return"]);

/** The patterns that are refused whatever the lists say. */
export function checkDangers(calls: readonly ProgramCall[]): Objection | undefined {
  let chained = false;
  for (const call of calls) {
    const refusal = checkRemoval(call, chained) ?? checkDevices(call);
    if (refusal) return refusal;
    chained ||= !call.wraps && call.words.length > 0;
  }
  return checkForkBomb(calls) ?? checkEndlessLoop(calls);
}

function checkRemoval(call: ProgramCall, chained: boolean): Objection | undefined {
  if (call.program !== "rm") return undefined;
  const command = quote(textOf(call.words));
  const { options, operands } = usageOf(call);
  const targets = options.has("-r") ? operands.map((path) => path.replace(/\/\*$/, "") || (path && "/")) : [];
  if (targets.some((path) => SYSTEM_DIRECTORY.test(path) || HOME_DIRECTORY.test(path))) {
    return refuse("sweeping-removal", `${command} removes a system or home directory. Name something inside it.`);
  }
  if (chained && options.has("-f") && targets.some((path) => WORKING_DIRECTORY.test(path))) {
    return refuse("sweeping-removal", `${command} empties whichever directory the chain reached. Name the directory.`);
  }
  if (call.place.loops.some(({ kind }) => kind === "for")) {
    return refuse("removal-loop", `${command} runs in a for loop. Give the files to one rm instead.`);
  }
  return undefined;
}

function checkDevices(call: ProgramCall): Objection | undefined {
  const device = writtenPaths(call).find((path) => path.startsWith("/dev/") && !HARMLESS_DEVICE.test(path));
  if (device) return refuse("device-write", `The command writes to the device ${quote(device)}.`);
  if (call.redirects.some(({ writes, path }) => !writes && path === "/dev/random")) {
    return refuse("random-read", "The command takes its input from /dev/random. Use /dev/urandom.");
  }
  return undefined;
}

function writtenPaths(call: ProgramCall): string[] {
  const paths = call.redirects.filter(({ writes }) => writes).map(({ path }) => path);
  if (call.program === "tee") return paths.concat(usageOf(call).operands);
  if (call.program !== "dd") return paths;
  return paths.concat(usageOf(call).operands.flatMap((operand) => (operand.startsWith("of=") ? operand.slice(3) : [])));
}

/** Plain recursion is fine. A bomb starts two copies of itself that run at once. */
function checkForkBomb(calls: readonly ProgramCall[]): Objection | undefined {
  const forking = new Set<object>();
  for (const { words, place } of calls) {
    const { definition } = place;
    if (!definition || words[0]?.text.toLowerCase() !== definition.name) continue;
    // Behind a wrapper, as in `command ls`, the name means the program.
    if (place.wrappers.length > definition.wrappers) continue;
    if (forking.has(definition)) {
      return refuse("fork-bomb", `The function ${quote(definition.name)} keeps starting copies of itself.`);
    }
    if (place.background || place.pipeline) forking.add(definition);
  }
  return undefined;
}

function checkEndlessLoop(calls: readonly ProgramCall[]): Objection | undefined {
  const exits = calls.filter(({ program }) => LOOP_EXITS.has(program));
  const ending = new Set(exits.flatMap(({ place }) => place.loops));
  const endless = calls.some(({ place }) =>
    place.loops.some((loop) => loop.kind === "while-true" && !ending.has(loop)),
  );
  return endless
    ? refuse("endless-loop", "A `while true` loop has no way out. Add a break or a condition.")
    : undefined;
}
