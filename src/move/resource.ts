/** One allocation, which its views share. */
export interface Storage {
  /** What made it. */
  owner: object;
  isDisposed: boolean;
  isOnHost: boolean;
  release(): void;
}

/** Something that holds a device's memory, or a view of it. */
export abstract class Resource implements Disposable {
  /** @internal */
  constructor(/** @internal */ readonly storage: Storage) {}

  /** Frees the memory, for all its views, once the work already issued has ended. */
  dispose(): void {
    if (this.storage.isDisposed) return;
    this.storage.isDisposed = true;
    this.storage.release();
  }

  [Symbol.dispose](): void {
    this.dispose();
  }
}
