// Generated from the Python types by protocol_types.py. Do not edit.

export const PROTOCOL = 3;

export const TURN_TYPE = "application/vnd.agentkernel.turn+json";

export const CALLS: Partial<Record<string, [toDo: string, done: string]>> = {
  "notebook fetch": [
    "Copy {name} from the notebook",
    "Copied {name} from the notebook"
  ],
  "notebook cells": [
    "Read the notebook's cells",
    "Read the notebook's cells"
  ],
  "notebook edit": [
    "Propose a change to a cell",
    "Proposed a change to a cell"
  ],
  "notebook insert": [
    "Propose a new cell",
    "Proposed a new cell"
  ],
  "notebook delete": [
    "Propose to delete a cell",
    "Proposed to delete a cell"
  ],
  "memory remember": [
    "Remember {key}",
    "Remembered {key}"
  ],
  "memory forget": [
    "Forget {key}",
    "Forgot {key}"
  ],
  "memory search": [
    "Search the memory for {query}",
    "Searched the memory for {query}"
  ],
  "state get": [
    "Read {name} from the state",
    "Read {name} from the state"
  ],
  "state set": [
    "Set {name} in the state",
    "Set {name} in the state"
  ]
};

export interface Commands {
  "open": { params: { notebook: string; name: string; context: Context; create?: "always" | "if-missing" | "never" }; result: SessionInfo };
  "list": { params: { notebook: string; settings: Record<string, unknown> }; result: Array<SessionInfo> };
  "locate": { params: { kernel: string }; result: string | null };
  "report-kernel": { params: { kernel: string; context: Context }; result: null };
  "configure": { params: { context: Context }; result: null };
  "offer": { params: { tools?: Array<Record<string, unknown>>; hooks?: Array<"AfterToolCallEvent" | "AfterTurnEvent" | "BeforeToolCallEvent" | "BeforeTurnEvent">; variables?: boolean; cells?: boolean; approves?: boolean; validates?: boolean }; result: null };
  "seed": { params: { values: Record<string, unknown>; schema?: Record<string, unknown> | null }; result: null };
  "close": { params: Record<string, never>; result: null };
  "describe": { params: Record<string, never>; result: Position };
  "survey": { params: Record<string, never>; result: Overview };
  "watch": { params: { limit?: number }; result: Watched };
  "run": { params: { prompt: string; kind?: "execute" | "prompt" | "push"; inputs?: Record<string, string>; outputs?: Array<string>; cell?: Cell | null; retry?: Array<string>; approves?: boolean; attachments?: Array<Attached>; instead_of?: number | null; output?: Expected | null; wait?: boolean }; result: Turn };
  "steer": { params: { text: string }; result: null };
  "choose": { params: { settings: Record<string, string | null>; key?: string; keep?: boolean; forget_key?: boolean }; result: null };
  "interrupt": { params: { operation?: string | null; approach?: string | null }; result: null };
  "withdraw": { params: { request: number }; result: null };
  "approve": { params: { call_id: string; decision: "abstain" | "allow" | "always" | "deny"; reason?: string }; result: null };
  "ask-again": { params: Record<string, never>; result: null };
  "agree-to-servers": { params: { digest: string; agree?: boolean }; result: null };
  "turns": { params: { before?: number | null; limit?: number | null }; result: Array<Turn> };
  "turn": { params: { number: number }; result: Turn };
  "lay-out-turn": { params: { number: number }; result: Layout };
  "code-of-turn": { params: { number: number; call_id?: string | null }; result: Array<string> };
  "draw-turn": { params: { number: number; remarks: Remarks }; result: Array<Record<string, unknown>> };
  "timeline": { params: { limit?: number | null }; result: Array<Node> };
  "messages": { params: Record<string, never>; result: Array<Record<string, unknown>> };
  "recall": { params: { cell: Cell }; result: Recollection };
  "record-command": { params: { cell: Cell; said: string }; result: null };
  "delivered": { params: { turn: number; name: string }; result: string };
  "undo": { params: { count?: number }; result: Position };
  "redo": { params: Record<string, never>; result: Position };
  "checkout": { params: { turn: number }; result: Position };
  "fork": { params: { name: string; at?: number | null }; result: SessionInfo };
  "explore": { params: { approaches: Record<string, string>; cell?: Cell | null; approves?: boolean; replace?: boolean }; result: Exploration };
  "read-approaches": { params: { text: string }; result: Record<string, string> };
  "explorations": { params: { number?: number | null }; result: Array<Exploration> };
  "keep": { params: { name: string }; result: Turn };
  "reset": { params: { parts: Array<"conversation" | "files" | "packages" | "state" | "variables"> }; result: Turn };
  "diff": { params: { old?: number | string | null; new?: number | string | null }; result: Diff };
  "compare": { params: { name: string; old?: number | string | null; new?: number | string | null; key?: Array<string> }; result: Comparison };
  "contents": { params: Record<string, never>; result: Contents };
  "glance": { params: Record<string, never>; result: Record<string, string> };
  "view-value": { params: { name: string; start?: number }; result: ValueView };
  "imported-cells": { params: { number: number }; result: Array<Record<string, unknown>> };
  "workspace": { params: Record<string, never>; result: string };
  "read-file": { params: { path: string; limit?: number }; result: FilePart };
  "upload": { params: { path: string; data: string }; result: null };
  "apply": { params: { path: string; overwrite?: boolean }; result: string };
  "review": { params: { lines?: boolean }; result: Review };
  "review-cells": { params: Record<string, never>; result: Array<CellChange> };
  "accept": { params: { paths?: Array<string> }; result: Array<string> };
  "reject": { params: { paths?: Array<string> }; result: Turn };
  "revert": { params: Record<string, never>; result: Array<string> };
  "pull": { params: { name: string; parcel: string }; result: null };
  "pause": { params: Record<string, never>; result: Position };
  "restore": { params: Record<string, never>; result: Position };
  "rename": { params: { name: string }; result: SessionInfo };
  "delete": { params: Record<string, never>; result: null };
  "gc": { params: Record<string, never>; result: number };
  "verify": { params: Record<string, never>; result: Array<string> };
  "get-state": { params: { name?: string | null }; result: Record<string, unknown> };
  "set-state": { params: { name: string; value?: unknown; expected?: unknown }; result: null };
  "get-state-text": { params: Record<string, never>; result: Record<string, string> };
  "set-state-text": { params: { name: string; text: string; expected: string }; result: null };
  "list-memory": { params: Record<string, never>; result: Array<MemoryItem> };
  "remember": { params: { key: string; text: string; scope?: "project" | "user" }; result: null };
  "forget": { params: { key: string; scope?: "project" | "user" | null }; result: boolean };
  "compact": { params: Record<string, never>; result: string | null };
  "end": { params: Record<string, never>; result: string | null };
  "inspect": { params: Record<string, never>; result: Record<string, unknown> };
  "take-snapshot": { params: Record<string, never>; result: Record<string, unknown> };
  "load-snapshot": { params: { snapshot: Record<string, unknown> }; result: Turn };
  "export": { params: { path: string; at?: number | null; clean?: boolean; state?: boolean; overwrite?: boolean }; result: ExportReport };
  "import": { params: { path: string; run?: boolean }; result: Turn };
}

export type AnyEvent = Start | BlockStart | BlockEnd | TextDelta | ReasoningDelta | ToolInputDelta | ToolInputAvailable | ToolOutputDelta | ToolOutputAvailable | ApprovalRequest | ResourceUpdate | Checkpoint | Notice | Steered | ApproachUpdate | Error | Finish;

export type FromHost = Response | Ask | Broadcast | Changed;

export interface Approach {
  name: string;
  prompt: string;
  session: string;
  fork: string | null;
  status: "error" | "interrupted" | "limit" | "ok" | "refused" | "queued" | "running";
  activity: string;
  steps: number;
  answer: string;
  error: string | null;
  effects: string;
  figures: Array<Record<string, unknown>>;
  scalars: Record<string, boolean | number | string>;
  seconds: number;
  cost: number | null;
}

export interface ApproachUpdate {
  type: "approach-update";
  exploration: number;
  approach: Approach;
}

export interface ApprovalRequest {
  type: "approval-request";
  call_id: string;
  tool: string;
  input: Record<string, unknown>;
  approach: string | null;
}

export interface Ask {
  kind: "ask";
  id: number;
  question: CallTool | CheckOutput | CallHook | ValidateState | DescribeVariables | FetchVariable | ReadCells | EditCells | ReadNews | ReadContext;
  turn: number;
  request?: number | null;
}

export interface Attached {
  name: string;
  data: string;
}

export interface BlockEnd {
  type: "block-end";
  block: string;
  discarded: boolean;
}

export interface BlockStart {
  type: "block-start";
  block: string;
  kind: "compacting" | "reply" | "resuming" | "saving" | "step";
  label: string;
}

export interface Broadcast {
  kind: "event";
  event: Start | BlockStart | BlockEnd | TextDelta | ReasoningDelta | ToolInputDelta | ToolInputAvailable | ToolOutputDelta | ToolOutputAvailable | ApprovalRequest | ResourceUpdate | Checkpoint | Notice | Steered | ApproachUpdate | Error | Finish;
  request?: number | null;
}

export interface CallHook {
  question: "hook";
  event: "AfterToolCallEvent" | "AfterTurnEvent" | "BeforeToolCallEvent" | "BeforeTurnEvent";
  fields: Record<string, unknown>;
}

export interface CallTool {
  question: "tool";
  name: string;
  input: Record<string, unknown>;
}

export interface Cell {
  id: string;
  text: string;
  values?: Record<string, string>;
  forced?: boolean;
}

export interface CellChange {
  cell_id: string;
  kind: "added" | "changed" | "deleted";
  source: string;
  before: string;
  conflict: string | null;
  cell_type: string;
  diff: string;
  index: number | null;
}

export interface Changed {
  kind: "changed";
  position?: Position | null;
}

export interface ChangedCell {
  row: string;
  column: string;
  old: string;
  new: string;
}

export interface Changes {
  added: Record<string, string>;
  removed: Record<string, string>;
  changed: Record<string, string>;
}

export interface CheckOutput {
  question: "output";
  id: string;
  answer: string;
}

export interface Checkpoint {
  type: "checkpoint";
  unsaved: Record<string, string>;
}

export interface Comparison {
  name: string;
  old: string;
  new: string;
  kinds: [string, string];
  matched_by: string;
  rows_before: number;
  rows_after: number;
  rows_added: number;
  rows_removed: number;
  rows_changed: number;
  rows_repeated: number;
  reordered: boolean;
  columns_added: Array<string>;
  columns_removed: Array<string>;
  columns_changed: Array<string>;
  types: Record<string, [string, string]>;
  nulls: Record<string, [number, number]>;
  cells_changed: Record<string, number>;
  sample: Array<ChangedCell>;
  added_sample: Array<Array<string>>;
  removed_sample: Array<Array<string>>;
}

export interface Contents {
  variables: Record<string, string>;
  files: Record<string, number>;
  packages: Record<string, string>;
  uploads: Record<string, string>;
}

export interface Context {
  interpreter: string;
  settings: Record<string, unknown>;
  environ: Record<string, string>;
  credentials: Record<string, string>;
}

export interface DescribeVariables {
  question: "variables";
}

export interface Diff {
  variables: Changes;
  files: Changes;
  packages: Changes;
  summary: string;
  lines: string;
  effects: string;
}

export interface EditCells {
  question: "edit-cells";
  changes: Array<CellChange>;
  count: number;
  restored: Record<string, Record<string, unknown>>;
}

export interface Error {
  type: "error";
  code: string;
  message: string;
}

export interface Expected {
  id: string;
  schema: Record<string, unknown>;
}

export interface Exploration {
  number: number;
  turn: number;
  approaches: Array<Approach>;
  started: number;
}

export interface ExportReport {
  path: string;
  state_path: string | null;
  same: Array<number>;
  different: Record<string, string>;
  notes: Array<string>;
}

export interface Failure {
  code: string;
  message: string;
}

export interface FetchVariable {
  question: "fetch";
  name: string;
  parcel: string;
}

export interface FileChange {
  path: string;
  kind: "added" | "changed" | "deleted";
  conflict: string | null;
  caution: string | null;
  summary: string;
  diff: string;
}

export interface FilePart {
  data: string;
  size: number;
}

export interface Finish {
  type: "finish";
  turn: Turn;
}

export interface Layout {
  turn: Turn;
  work: Array<number>;
  said: Array<number>;
  results: Array<Result>;
}

export interface McpFile {
  path: string;
  digest: string;
  agreement: "agreed" | "declined" | "waiting";
  text: string;
  variables: Array<string>;
  problems: Array<string>;
  has_changed: boolean;
}

export interface McpServer {
  name: string;
  origin: "project" | "setting";
  target: string;
  state: "failed" | "ready" | "starting" | "stopped" | "unagreed";
  tools: Array<string>;
  allowed: Array<string>;
  problems: Array<string>;
}

export interface MemoryItem {
  key: string;
  text: string;
  scope: "project" | "user";
  kind: "fact" | "summary";
  updated: number;
}

export interface Node {
  number: number;
  parent: number;
  kind: "execute" | "load" | "prompt" | "push" | "reset";
  title: string;
  status: "error" | "interrupted" | "limit" | "ok" | "refused" | "running";
  changes: string;
  started: number;
  on_branch: boolean;
  reachable: boolean;
  cell: string | null;
  effects: string;
}

export interface Notice {
  type: "notice";
  text: string;
}

export interface Overview {
  position: Position;
  turns: number;
  cost: number;
  model: string;
  has_model: boolean;
  isolation: string;
  approval: string;
  pending: Record<string, unknown> | null;
  has_kernel_settings: boolean;
  provider: string;
  model_problem: string | null;
  interpreter: string;
  effort: string | null;
  key_source: "keyring" | "memory" | null;
  mcp_servers: Array<McpServer>;
  mcp_file: McpFile | null;
}

export interface Position {
  session: SessionInfo;
  turn: number;
  can_redo: boolean;
  has_proposals: boolean;
  busy_with: string | null;
  notices: Array<string>;
  mcp_revision: number;
  explorations: number;
  always_tools: Array<string>;
}

export interface Prose {
  type: "prose";
  kind: "notice" | "reasoning" | "text" | "user";
  text: string;
  block: string;
}

export interface ReadCells {
  question: "cells";
}

export interface ReadContext {
  question: "context";
}

export interface ReadNews {
  question: "news";
  digests: Record<string, string>;
}

export interface ReasoningDelta {
  type: "reasoning-delta";
  block: string;
  text: string;
}

export interface Recollection {
  turns: Array<Recorded>;
  said: string | null;
  said_at: number;
  cells: Array<string>;
  exploration: number | null;
}

export interface Recorded {
  number: number;
  passed: Record<string, string>;
  fetched: Record<string, string>;
  forced: boolean;
  on_branch: boolean;
  outdated: Array<string>;
}

export interface Remarks {
  replayed: boolean;
  notes: Array<string>;
  delivers: Array<string>;
}

export interface ResourceUpdate {
  type: "resource-update";
  name: string;
  value: unknown;
}

export interface Response {
  kind: "response";
  id: number;
  result?: unknown;
  error?: Failure | null;
  protocol?: number;
}

export interface Result {
  part: number;
  output: number;
}

export interface Review {
  files: Array<FileChange>;
  cells: Array<CellChange>;
  ignored: Array<FileChange>;
  can_revert: boolean;
}

export interface SessionInfo {
  id: string;
  name: string;
  notebook: string;
  folder: string;
  status: "active" | "expired" | "paused";
  busy: boolean;
  operation: string | null;
  always_allowed: boolean;
  created: number;
  updated: number;
  size: number | null;
}

export interface Start {
  type: "start";
  turn: Turn;
}

export interface Steered {
  type: "steered";
  text: string;
}

export interface Step {
  type: "step";
  call_id: string;
  tool: string;
  code: string;
  status: "error" | "ok" | "running" | "waiting" | "writing";
  outputs: Array<Record<string, unknown>>;
  seconds: number;
  block: string;
}

export interface TextDelta {
  type: "text-delta";
  block: string;
  text: string;
}

export interface ToolInputAvailable {
  type: "tool-input-available";
  call_id: string;
  tool: string;
  input: Record<string, unknown>;
}

export interface ToolInputDelta {
  type: "tool-input-delta";
  block: string;
  call_id: string;
  tool: string;
  text: string;
}

export interface ToolOutputAvailable {
  type: "tool-output-available";
  call_id: string;
  outputs: Array<Record<string, unknown>>;
  is_error: boolean;
  seconds: number;
}

export interface ToolOutputDelta {
  type: "tool-output-delta";
  call_id: string;
  start: number;
  outputs: Array<Record<string, unknown>>;
}

export interface Turn {
  number: number;
  kind: "execute" | "load" | "prompt" | "push" | "reset";
  prompt: string;
  status: "error" | "interrupted" | "limit" | "ok" | "refused" | "running";
  text: string;
  error: string | null;
  error_code: string | null;
  parts: Array<Prose | Step>;
  usage: Usage;
  cost: number | null;
  changes: string;
  to_review: number;
  cells_to_review: number;
  cell_diff: string;
  started: number;
  seconds: number;
  activity: string;
  attachments: Array<string>;
  effects: string;
  answer: string;
  kept: string;
  replaces: Array<number>;
}

export interface Usage {
  input_tokens: number;
  output_tokens: number;
  cache_creation_input_tokens: number;
  cache_read_input_tokens: number;
}

export interface ValidateState {
  question: "validate";
  name: string;
  value: unknown;
}

export interface ValueView {
  columns: Array<string>;
  rows: Array<Array<string>>;
  row_count: number;
  column_count: number;
  png: string;
  text: string;
}

export interface Watched {
  position: Position;
  turns: Array<Turn>;
  more: boolean;
  running: Turn | null;
}
