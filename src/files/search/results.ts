import { LIMITS } from "../../protocol/limits.ts";
import { FileError } from "../file-error.ts";

const DEFAULT_RESULTS = 50;

export interface Results<Match> {
  matches: Match[];
  /** True once `maxResults` is reached, whether or not there are more. */
  truncated: boolean;
}

/** Stops the search as soon as it has found enough. */
export async function take<Match>(search: AsyncIterable<Match>, maxResults = DEFAULT_RESULTS): Promise<Results<Match>> {
  if (!Number.isInteger(maxResults) || maxResults < 1 || maxResults > LIMITS.searchResults) {
    throw new FileError("invalid", `The number of results must be from 1 to ${LIMITS.searchResults}`);
  }
  const matches: Match[] = [];
  for await (const match of search) {
    if (matches.push(match) === maxResults) return { matches, truncated: true };
  }
  return { matches, truncated: false };
}
