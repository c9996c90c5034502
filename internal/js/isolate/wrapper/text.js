/* exported toBase64, TextEncoder, TextDecoder */

/** @param {unknown} data */
function toBytes(data) {
  if (ArrayBuffer.isView(data)) return new Uint8Array(data.buffer, data.byteOffset, data.byteLength);
  if (data instanceof ArrayBuffer) return new Uint8Array(data);
  throw new TypeError("expected bytes, such as a Uint8Array");
}

/** @param {unknown} data text or bytes */
function toBase64(data) {
  return typeof data === "string" ? host("encode", data.toWellFormed()) : toBytes(data).toBase64();
}

/**
 * Counts the bytes at the end that only start a character.
 * @param {Uint8Array} bytes
 */
function unfinished(bytes) {
  for (let n = 1; n <= Math.min(3, bytes.length); n++) {
    const byte = bytes[bytes.length - n];
    if (byte < 0x80) break;
    if (byte >= 0xc0) return n < (byte >= 0xf0 ? 4 : byte >= 0xe0 ? 3 : 2) ? n : 0;
  }
  return 0;
}

class TextEncoder {
  encoding = "utf-8";

  encode(text = "") {
    return Uint8Array.fromBase64(toBase64(String(text)));
  }

  /** @param {string} text @param {Uint8Array} target */
  encodeInto(text, target) {
    let bytes = this.encode(text).subarray(0, target.length);
    bytes = bytes.subarray(0, bytes.length - unfinished(bytes));
    target.set(bytes);
    return { read: new TextDecoder("utf-8", { ignoreBOM: true }).decode(bytes).length, written: bytes.length };
  }
}

class TextDecoder {
  encoding = "utf-8";
  #held = new Uint8Array();
  #started = false;

  constructor(label = "utf-8", { fatal = false, ignoreBOM = false } = {}) {
    if (!/^\s*utf-?8\s*$/i.test(label)) throw new RangeError(`TextDecoder reads UTF-8, and not ${label}`);
    this.fatal = fatal;
    this.ignoreBOM = ignoreBOM;
  }

  /** @param {unknown} data */
  decode(data = new Uint8Array(), { stream = false } = {}) {
    const added = toBytes(data);
    const bytes = new Uint8Array(this.#held.length + added.length);
    bytes.set(this.#held);
    bytes.set(added, this.#held.length);
    const end = bytes.length - (stream ? unfinished(bytes) : 0);
    this.#held = bytes.slice(end);
    const text = host("decode", bytes.subarray(0, end).toBase64(), this.fatal ? 1 : 0);
    const skipBOM = !this.#started && !this.ignoreBOM;
    this.#started = stream && (this.#started || end > 0);
    if (text === null) throw new TypeError("the bytes are not UTF-8");
    return skipBOM && text.startsWith("\uFEFF") ? text.slice(1) : text;
  }
}
