export const KIB = 1024;
export const MIB = 1024 * KIB;

/** The limits that callers can meet, each with a row in docs/limits.md. Tuning constants live beside the code they tune. */
export const LIMITS = {
  rows: 500,
  cols: 1000,
  /** How tall a terminal is made to read the answer of a full-screen chat interface. */
  answerRows: 2000,
  nameLength: 64,
  /** The checkpoints of one box. */
  checkpoints: 1000,
  /** The text of one `run`, `send`, `write` or `exec`. */
  textBytes: 16 * MIB,
  /** The command of one `run` in an entered shell, which has to travel through the terminal. */
  enteredCommandBytes: 1 * MIB,
  /** Shells that are entered one inside the other. */
  enteredShells: 8,
  /** After this many sidecars in a row die before carrying out an operation or living 10 s, none takes over. */
  crashesInARow: 8,
  /** How long a caller waits for the next sidecar to take over. */
  takeoverMs: 30_000,
  /** The body of one request. Leaves room for JSON's escapes around the longest text. */
  requestBytes: 48 * MIB,
  /** Input that a program has not read yet. */
  pendingInputBytes: 32 * MIB,
  /** The kernel cuts a longer line while the terminal is in line mode. */
  canonicalLineBytes: process.platform === "darwin" ? 1023 : 4095,
  readBufferBytes: 1 * MIB,
  scrollbackLines: 1000,
  /** The lines of hidden input that callers can type into one session. Each stays blanked out of its output. */
  secrets: 1000,
  /** The keys of one `press`. */
  keys: 10_000,
  /** The pause that `send` makes before Enter, and how long `read` waits for output. */
  enterDelayMs: 60_000,
  readWaitMs: 5000,
  /** The sessions of one `wait`. */
  awaitedSessions: 1000,
  /** How long a `send` waits for an earlier caller to get its reply. */
  sendTurnMs: 5000,
  /** A step's `--timeout`, where it names none. */
  defaultStepMs: 30_000,
  /** The budget of a step's output where a person or a model reads it, and none is set. */
  readerBytes: 28_000,
  /** The output in one step's reply, and so the largest `--max-bytes`. */
  stepOutputBytes: 64 * MIB,
  /** One reply of `output`; a longer one is fetched in pages. */
  outputPageBytes: 16 * MIB,
  /** The lines that `output` shows on each side of a match. */
  contextLines: 1000,
  /** A longer line of output counts as several, for line numbers and patterns. */
  lineLength: 4 * MIB,
  /** How much of a command's text `history` and `list` keep. */
  recordedCommandLength: 64 * KIB,
  /** How many of the latest commands `history` lists. `output` reaches older ones too. */
  listedCommands: 100_000,
  /** Sessions whose program has ended, and that nobody has stopped. Each still has its screen in memory. */
  endedSessions: 1000,
  /** The stopped sessions whose logs are kept. */
  stoppedSessions: 2000,
  /** Open streams of events, and how often each of them and each WebSocket gets a sign of life. */
  streams: 2000,
  heartbeatMs: 15_000,
  /** How long a client waits for a connection, and for the reply to an operation that does not itself wait. */
  connectMs: 5000,
  replyMs: 30_000,
  /** How long past a step's timeout a client waits for the reply. The session may have had to be restored first. */
  stepGraceMs: 120_000,
  /** How long a Docker engine may take over one call, other than a build, a pull or a checkpoint. */
  engineMs: 60_000,
  /** How long the engine may take to tell what was written in a box that has just been stopped. */
  measureBoxMs: 3000,
  /** The same for a pod, where a search has to look at each file of the image too. */
  measurePodMs: 15_000,
  /** How long the server that owns a session may leave a liveness check unanswered, while a call waits for it. */
  ownerSilenceMs: 10_000,
  /** A session is started only if this many file descriptors are free, since calls and commands need them too. */
  spareDescriptors: 32,
  /** After this long without an answer, a session's machine counts as not answering. */
  linkSilenceMs: 2000,
  /** How long `signal`, `resize` and `stop` wait for a machine that is not answering. */
  linkPatienceMs: 5000,
  /** The time to reach an ssh server, unless the user's configuration sets one, and for each later login step. */
  sshConnectMs: 10_000,
  sshLoginMs: 60_000,
  sshDestinationLength: 1024,
  containerNameLength: 1024,
  /** The forwarded ports of one session, the connections through them, and those of all sessions. */
  forwards: 16,
  forwardedConnections: 64,
  allForwardedConnections: 2048,
  /** The different ports that are ever forwarded over one ssh connection. `ssh` keeps a socket open for each. */
  sshForwardedPorts: 256,
  /** How long a half-closed connection may be silent, in a container that cannot pass a half-close on. */
  halfClosedMs: 5000,
  /** How long a follower waits for its server to come back. */
  resumeMs: 60_000,
  /** How long a ticket can open a stream. */
  ticketMs: 300_000,
  /** How much of its command each message of a stream repeats. */
  streamedCommandLength: 8 * KIB,
  /** How many outputs of one session keep their styles between messages. The longest silent one loses them. */
  styledOutputs: 16,
  /** Past this, a new session of `/execute` displaces the longest unused one that has no container. */
  executeSessions: 10_000,
  executeJobs: 256,
  /** The output in one reply of `/execute`, and the log of one of its sessions. */
  executeOutputBytes: 8 * MIB,
  executeLogBytes: 128 * MIB,
  /** The size of each of a session's keys in Redis, and how long the keys outlast the session. */
  redisKeyBytes: 16 * MIB,
  redisKeyMs: 86_400_000,
  /** Ended sessions that may wait for Redis to come back. */
  redisEndedSessions: 200,
  screenshotScale: 4,
  /** Enough for a PNG of the largest screen at scale 1. */
  screenshotPixels: 65_000_000,
  screenshotBytes: 32 * MIB,
  screenshotMs: 60_000,
  /** Screenshots that may wait while one is drawn. */
  screenshotQueue: 64,
  /** How long a link from `tagent ui` works, and how many unused ones are kept. */
  signInLinkMs: 600_000,
  signInLinks: 1000,
  /** How long a browser stays signed in. */
  signInMs: 7 * 86_400_000,
  signInBytes: 64 * KIB,
  patternLength: 4 * KIB,
  /** How long a regular expression may work on one batch of text. */
  patternMs: 5000,
  runningPatterns: 64,
  /** How deep the command policy follows blocks, substitutions and wrappers. */
  policyDepth: 100,
  /** The time and memory that the policy may spend on one command. */
  policyMs: 30_000,
  policyHeapBytes: 1024 * MIB,
  /** Long commands that may wait for the policy at once. */
  policyQueue: 64,
  /** Commands of the sandbox API that may run at once, and how much of each output its `/execute` returns. */
  sandboxCalls: 256,
  sandboxOutputBytes: 16 * MIB,
  pathBytes: 4 * KIB,
  /** The text that one read returns, and the file that one replace edits. */
  fileTextBytes: 32 * MIB,
  /** One page of a box's text file, and a picture that is read from a box. Models' providers refuse a larger picture. */
  filePageBytes: 16 * MIB,
  filePictureBytes: 3 * MIB,
  /** The items of one replace, the paths of one archive, the globs of one search. */
  fileCallItems: 10_000,
  /** The places that one item of a replace changes. */
  replacedOccurrences: 1_000_000,
  directoryEntries: 500_000,
  archiveMembers: 1_000_000,
  /** The paths of one `cp`, each counted as 64 bytes longer; and what tar may say of the files that it could not take. */
  copiedNameBytes: 256 * MIB,
  copyComplaintBytes: 4 * MIB,
  /** What `--copy` puts into a box, `.git` included. */
  workCopyFiles: 1_000_000,
  workCopyBytes: 16 * 1024 * MIB,
  /** The paths in a box's copy, ignored ones too, each counted as 64 bytes longer. */
  workCopyNameBytes: 128 * MIB,
  /** The files that one diff of a box covers, their old and new contents together, and the time for it. */
  changedFiles: 100_000,
  changedBytes: 512 * MIB,
  diffMs: 600_000,
  /** The `.gitignore` files in a box's copy, together. */
  ignoreRuleBytes: 16 * MIB,
  /** The patch in a reply of JSON. */
  patchReplyBytes: 16 * MIB,
  searchResults: 500,
  /** The files and directories that a ranked search of a project looks at, and the lines that it shows of each file. */
  rankedEntries: 500_000,
  previewedLines: 3,
  /** The size of each of two compared files, the time for one comparison, and how many comparisons may wait. */
  comparedLength: 2_000_000,
  comparedLines: 50_000,
  comparisonMs: 60_000,
  comparisonQueue: 64,
  skills: 10_000,
  skillDescriptionLength: 1024,
  skillResources: 50,
  /** How much of a matching line a search returns. */
  matchedLineLength: 64 * KIB,
  /** The users and chats whose directories Open Terminal's routes remember. */
  sessionDirectories: 100_000,
  /** The pieces of output in one reply about a command of Open Terminal. */
  commandEntries: 100_000,
  /** How many of Open Terminal's ended commands are remembered, and for how long. */
  endedCommands: 1000,
  endedCommandMs: 300_000,
  /** How long a pane waits for its client to come back, and how much output is then replayed to the client. */
  detachedPaneMs: 300_000,
  paneReplayBytes: 1 * MIB,
  /** A pane's client that falls further behind than this skips ahead. */
  paneLagBytes: 16 * MIB,
  /** How long a proxied port may be silent. */
  proxySilenceMs: 300_000,
  /** A caller's name for a user: `X-User-Id`, an id or email of `/execute`, or a session id of `tagent/services`. */
  userIdLength: 1024,
  /** One message to the chat agent. */
  chatMessageBytes: 4 * MIB,
  /** The reports of calls in the response to one message. */
  chatReportBytes: 16 * MIB,
  /** A reader of a chat stream that is further behind misses live output. Each call's result still has it. */
  chatBacklogBytes: 4 * MIB,
  /** Messages that run or wait in one conversation. */
  queuedChatMessages: 100,
  conversations: 10_000,
  conversationNameLength: 256,
  conversationTitleLength: 80,
  /** A longer conversation loses its oldest turns. */
  conversationBytes: 16 * MIB,
  /** How much of a conversation the model is sent, unless a setting says otherwise. */
  modelContextBytes: 256 * KIB,
  /** How long a cancelled message waits to learn what became of its command. */
  toolStopMs: 10_000,
  /** How many characters of a running call's output the chat page shows. */
  liveOutputLength: 65_536,
  /** Node's `fetch` waits no longer than this for a reply to begin. */
  modelReplyMs: 300_000,
  modelReplyBytes: 8 * MIB,
  toolCallsPerReply: 256,
  /** A replica that has not reached Redis for this long counts as gone, and another takes over its pods. */
  replicaLeaseMs: 10_000,
  /** How long a request waits for the replica that has its session, or for another to take it over. */
  replicaWaitMs: 30_000,
  /** How long Redis remembers which replica had a stopped session, and which replicas have been taken over. */
  replicaMemoryMs: 30 * 86_400_000,
  /** The clients of `/mcp`, and how long one is remembered with no request or stream open. */
  mcpClients: 1000,
  mcpClientIdleMs: 86_400_000,
} as const;
