// The types of a Tarry package. See docs/packages.md.

/** An entry of the exported `tools`. */
export interface Tool extends ToolSchema {
  /** Whether it is safe to run again after a crash. */
  idempotent: boolean;
}

export interface ToolSchema {
  name: string;
  description: string;
  /** A JSON Schema. */
  inputSchema: Record<string, unknown>;
}

/** The exported `execute`. A string is the result; any other value gives its JSON. */
export type Execute = (tool: string, input: any, ctx: Context) => unknown;

/** A hook returns a replacement, or nothing to leave things as they are. */
export type Hook<Payload, Replacement> = (
  payload: Payload,
  ctx: Context,
) => Replacement | void | Promise<Replacement | void>;

export type Step = { turnId: string; number: number };
export type TurnContext = { botId: string; sessionId: string; turnId: string; tenant: string; user: string };
export type Input = { messageId: string; text: string };
export type Assembly = { text: string; sections: { id: string; text: string }[] };
export type Call = { id: string; name: string; input: any };
export type Result = { content: string; isError: boolean };
export type Entry = { kind: "enter"; inputs: Input[] } | { kind: "reject"; reason: string };
export type Denial = { kind: "denied"; call: Call; result: Result };
export type Continuation = { kind: "continue" } | { kind: "stop" };

export interface Message {
  role: "user" | "assistant" | "tool";
  content: string;
  toolCalls?: Call[];
  callId?: string;
  name?: string;
  isError?: boolean;
}

/** What a capability resolves to when it is refused or fails. */
export type Unavailable = { status: "unavailable"; reason: string };
export type Available<Value> = { status: "available"; value: Value };
export type Completed = { status: "completed" } & Result;

export type ModelRequest = { system: string; messages: Message[]; tools?: ToolSchema[] };
export type ModelReply = { status: "streaming"; requestId: string; events: AsyncIterable<ModelEvent> };
export type ModelEvent =
  | { type: "text-delta"; text: string }
  | { type: "tool-call"; call: Call }
  | { type: "finish"; reason: string };

export type Scope = "bot" | "user" | "project";

export type FileInfo = { path: string; size: number; generationId: string };
export type FileOutcome<Found> =
  | Available<({ status: "ok" } & Found) | { status: "not-found" | "refused" | "conflict"; reason?: string }>
  | Unavailable;

export interface Connection {
  status: "available";
  /** Sends a request to a path under the connection's base URL. */
  fetch(
    path: string,
    options?: { method?: string; headers?: Record<string, string>; body?: Uint8Array | string },
  ): Promise<Response | Unavailable>;
}

export interface Response {
  status: number;
  ok: boolean;
  headers: Record<string, string>;
  text(): Promise<string>;
  json(): Promise<any>;
  bytes(): Promise<Uint8Array>;
}

export type ScheduleInput =
  | { action: "create"; name: string; prompt: string; schedule: string; timezone?: string }
  | { action: "pause" | "resume" | "delete"; name: string };

export interface Schedule {
  name: string;
  status: "active" | "paused" | "deleted";
  prompt?: string;
  schedule?: string;
  timezone?: string;
  /** When it is next due, in RFC 3339. */
  nextAt?: string;
}

declare global {
  const console: Record<"debug" | "log" | "info" | "warn" | "error", (...values: unknown[]) => void>;
  function setTimeout<Args extends unknown[]>(callback: (...args: Args) => unknown, ms?: number, ...args: Args): number;
  function setInterval<Args extends unknown[]>(callback: (...args: Args) => unknown, ms?: number, ...args: Args): number;
  function clearTimeout(id: number | undefined): void;
  function clearInterval(id: number | undefined): void;
  function queueMicrotask(callback: () => unknown): void;

  class TextEncoder {
    readonly encoding: "utf-8";
    encode(text?: string): Uint8Array;
    encodeInto(text: string, target: Uint8Array): { read: number; written: number };
  }

  class TextDecoder {
    constructor(label?: "utf-8", options?: { fatal?: boolean; ignoreBOM?: boolean });
    readonly encoding: "utf-8";
    decode(data?: ArrayBuffer | ArrayBufferView, options?: { stream?: boolean }): string;
  }
}

// The rest is written by: go test ./internal/js/pack -update

/** The last argument of `execute` and of every hook. */
export interface Context {
  /** The tool that is running; null in a hook. */
  readonly tool: string | null;
  /** The hook that is running; null in a tool. */
  readonly event: keyof Hooks | null;
  /** The agent's name. */
  readonly botId: string;
  /** The session. */
  readonly sessionId: string;
  /** The run that this invocation is part of. */
  readonly runId: string;
  /** The turn. */
  readonly turnId: string;
  /** The generation that the turn started with. */
  readonly generationId: string;
  /** This package's name. */
  readonly packageId: string;
  /** How many milliseconds the invocation has in all. */
  readonly deadlineMs: number;
  /** This package's grants, sorted. */
  readonly bindings: readonly string[];
  readonly capabilities: {
    /** Lists this package's grants. */
    list(): Promise<Available<string[]>>;
  };
  readonly model: {
    /** Asks the agent's model, at the turn's expense. Needs the grant `model`. */
    invoke(request: ModelRequest): Promise<ModelReply | Unavailable>;
  };
  readonly tools: {
    /** Runs one of the agent's tools. Repeating a callId gives the stored result. Needs the grant `tools`. */
    invoke(call: { callId: string; name: string; input: unknown }): Promise<Completed | Unavailable>;
  };
  readonly memory: {
    /** Reads a scope's facts. Needs the grant `memory`. */
    read(request: { scope: Scope }): Promise<Available<{ facts: string[] }> | Unavailable>;
    /** Remembers a fact. Needs the grant `memory`. */
    write(request: { scope: Scope; fact: string }): Promise<Available<{ facts: string[] }> | Unavailable>;
    /** Forgets a fact. Needs the grant `memory`. */
    forget(request: { scope: Scope; fact: string }): Promise<Available<{ facts: string[] }> | Unavailable>;
  };
  readonly workspace: {
    /** Reads one of the session's files. Needs the grant `workspace`. */
    read(path: string): Promise<FileOutcome<FileInfo & { bytes: Uint8Array }>>;
    /** Describes a file without reading it. Needs the grant `workspace`. */
    stat(path: string): Promise<FileOutcome<FileInfo>>;
    /** Lists a page of files. Needs the grant `workspace`. */
    list(request?: { prefix?: string; cursor?: string }): Promise<FileOutcome<{ entries: FileInfo[]; cursor?: string }>>;
    /** Replaces a file if it is still the expected one. Null creates it. Needs the grant `workspace`. */
    write(request: { path: string; bytes: Uint8Array | string; expectedGenerationId: string | null }): Promise<FileOutcome<FileInfo>>;
    /** Deletes a file if it is still the expected one. Needs the grant `workspace`. */
    delete(request: { path: string; expectedGenerationId: string }): Promise<FileOutcome<object>>;
  };
  /** Opens a connection that the agent declares. Needs the grant `connection:ID`. */
  connection(id: string): Promise<Connection | Unavailable>;
  /** Records a notification. Needs the grant `notify`. */
  notify(notice: { notificationId: string; title: string; body: string }): Promise<{ status: "recorded" } | Unavailable>;
  /** Creates, pauses, resumes or deletes a scheduled turn. Needs the grant `schedule`. */
  schedule(call: { callId: string; input: ScheduleInput }): Promise<Available<Schedule> | Unavailable>;
}

/** The exported `hooks`. */
export interface Hooks {
  /** Rewrites or rejects what a step is about to read. */
  "agent/pre-step"?: Hook<
    { step: Step; inputs: Input[]; decision: Entry },
    Entry
  >;
  /** Changes the system prompt. */
  "system-prompt/assemble"?: Hook<
    { context: TurnContext; assembly: Assembly },
    Assembly
  >;
  /** Changes the messages that the model sees. */
  "agent/message-window"?: Hook<
    { step: Step; messages: Message[] },
    Message[]
  >;
  /** Narrows the tools that the model sees. */
  "agent/tool-exposure"?: Hook<
    { step: Step; tools: ToolSchema[] },
    ToolSchema[]
  >;
  /** Denies a call before it runs. */
  "tools/pre-execute"?: Hook<
    { call: Call; context: TurnContext; preparation: { kind: "ready" } | Denial },
    Denial
  >;
  /** Changes a call's result. */
  "tools/post-execute"?: Hook<
    { call: Call; context: TurnContext; result: Result },
    Result & { endsTurn?: boolean }
  >;
  /** Decides whether the turn takes another step. */
  "agent/step-continuation"?: Hook<
    { step: Step; decision: Continuation },
    Continuation
  >;
}
