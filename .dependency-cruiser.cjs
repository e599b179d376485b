/** A folder may import only from the rows below its own. */
const layers = [
  ["cli"],
  ["sidecar", "testing"],
  ["web"],
  ["agent"],
  ["client"],
  ["jobs"],
  ["sessions"],
  ["steps", "places"],
  ["state"],
  ["shell"],
  ["files", "policy", "pictures", "log"],
  ["runtime"],
  ["pty"],
  ["patterns"],
  ["settings"],
  ["protocol"],
];

const folders = (names) => `^src/(${names.join("|")})/`;

const downwardOnly = layers.flatMap((row, index) =>
  row.map((name) => ({
    name: `${name}-imports-downward`,
    from: { path: folders([name]) },
    to: { path: folders(layers.slice(0, index + 1).flat()), pathNot: folders([name]) },
  })),
);

const onlyImporter = (name, importer, packages) => ({
  name,
  from: { pathNot: importer },
  to: { path: `node_modules/(${packages})/` },
});

module.exports = {
  forbidden: [
    ...downwardOnly,
    { name: "no-cycles", from: {}, to: { circular: true } },
    { name: "no-unresolved", from: {}, to: { couldNotResolve: true } },
    {
      name: "compat-apis-stay-apart",
      from: { path: "^src/sidecar/compat/([^/]+)/" },
      to: { path: "^src/sidecar/compat/[^/]+/", pathNot: "^src/sidecar/compat/$1/" },
    },
    {
      name: "only-its-owner-changes-the-state",
      from: { pathNot: "^src/state/(apply/|owner\\.ts$)" },
      to: { path: "^src/state/apply/" },
    },
    { name: "docker-stays-in-runtime", from: { pathNot: "^src/runtime/" }, to: { path: "^src/runtime/docker/" } },
    {
      name: "places-come-from-places",
      from: { pathNot: "^src/(runtime|places)/" },
      to: { path: "^src/runtime/(providers|[^/]+/provider)\\.ts$" },
    },
    onlyImporter("one-pty-importer", "^src/pty/binding\\.ts$", "@homebridge/node-pty-prebuilt-multiarch"),
    onlyImporter("one-xterm-importer", "^src/pty/screen/", "@xterm/headless"),
    onlyImporter("one-docker-importer", "^src/runtime/docker/", "dockerode"),
  ].map((rule) => ({ severity: "error", ...rule })),
  options: {
    parser: "swc",
    // This parser is given no JSX. The page's bundler checks what the page imports.
    exclude: { path: "\\.tsx$" },
    doNotFollow: { path: "node_modules" },
    enhancedResolveOptions: { exportsFields: ["exports"], conditionNames: ["import", "require", "node", "default"] },
  },
};
