import { z } from "zod";
import { listSkills, readSkill, type Skill } from "../../../files/skills.ts";
import { Refusal } from "./errors.ts";
import { type Route, route } from "./route.ts";

const list = route({
  method: "GET",
  url: "/skills",
  run: async ({ visitor, signal }) => {
    const { files, home } = await visitor.enter();
    return (await listSkills(files, home, signal)).map(describe);
  },
});

const read = route({
  method: "GET",
  url: "/skills/read",
  query: z.object({ name: z.string() }),
  run: async ({ query, visitor, signal }) => {
    const { files, home } = await visitor.enter();
    const skill = await readSkill(files, home, query.name, signal);
    if (!skill) throw new Refusal(404, "Skill not found");
    return describe(skill);
  },
});

export const skillRoutes: Route[] = [list, read];

/** A skill with its id. Open WebUI makes the same id from the name, with Python's `quote`. */
function describe(skill: Skill): object {
  const quoted = encodeURIComponent(skill.name).replace(
    /[!'()*]/g,
    (character) => `%${character.charCodeAt(0).toString(16).toUpperCase()}`,
  );
  return { id: `terminal:${quoted}`, ...skill, scope: "global", source: "terminal" };
}
