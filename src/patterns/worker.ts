import { parentPort } from "node:worker_threads";

export interface MatchRequest {
  regex: RegExp;
  texts: readonly string[];
}

/** For each text that matches, its index and what matched. */
export type Matches = [index: number, matched: string][];

parentPort?.on("message", ({ regex, texts }: MatchRequest) => {
  const matches: Matches = [];
  texts.forEach((text, index) => {
    const match = regex.exec(text);
    if (match) matches.push([index, match[0]]);
  });
  parentPort?.postMessage(matches);
});
