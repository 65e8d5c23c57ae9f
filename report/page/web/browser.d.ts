// What every current browser has, and Debian 12's TypeScript does not know yet.
declare class DecompressionStream implements GenericTransformStream {
  constructor(format: 'gzip');
  readonly readable: ReadableStream<Uint8Array>;
  readonly writable: WritableStream<Uint8Array>;
}
