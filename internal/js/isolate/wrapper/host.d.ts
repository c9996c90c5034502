// What machine.go gives the wrapper. The scripts in this folder share one scope.

/** Sends a frame of the kinds in frame.go. */
declare function host(kind: "C" | "L" | "D" | "T" | "B", body: string, id?: number): void;
/** Raises the heap's limit enough to report an error. */
declare function host(op: "relieve"): void;
/** Gives text's UTF-8 as base64. */
declare function host(op: "encode", text: string): string;
/** Reads UTF-8 from base64. If strict is 1, bad bytes give null. */
declare function host(op: "decode", base64: string, strict: number): string | null;

declare const contract: {
  members: [path: string, isFunction: boolean][];
  version: number;
  maxResultChars: number;
  maxOpenCalls: number;
  maxTimers: number;
  maxLogLines: number;
  maxLogChars: number;
};

interface Request {
  mode: "health" | "tool" | "hook";
  packageId: string;
  file: string;
  grants: string[];
  envelope: Record<string, any>;
}

/** What QuickJS throws when its heap or its stack is full. */
declare const InternalError: ErrorConstructor;
