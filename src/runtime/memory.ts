import { EmulatorFullError, type Piece } from '../emulator/allocator.js';
import type { Emulator } from '../emulator/emulator.js';
import { rangeOf } from '../emulator/memory-map.js';
import type { Gpu } from '../gpus/models.js';
import { type Allocation, type CallSite, contains, LEAST_FOLLOWED_BYTES } from '../results/run.js';
import type { Residence } from '../results/timeline.js';
import { MemlaneError } from '../system/errors.js';
import { MAP_FIXED_NOREPLACE, MAP_SHARED, moveBytes, PROT_READ_WRITE, setBytes } from '../system/libc.js';
import { fail } from './call.js';
import type { HostProcess } from './host.js';
import type { Sharing } from './sharing.js';

export interface Block extends Allocation, Piece {
  /**
   * The runtime's memory, such as a variable's or an array's, is not for cudaFree. A graph's has the same address at
   * each of its launches, so here it is allocated once, and stays.
   */
  owner: 'program' | 'runtime' | 'graph';
  isArray?: boolean;
}

/** Ordinary host memory given to cudaHostRegister. Kernels see a mirror of it, which is kept in step around them. */
export interface Registration {
  address: bigint;
  bytes: number;
  site: CallSite;
  mirror?: Block;
}

/** Into the emulator's memory, or out of it. */
type Direction = 'in' | 'out';

/** Smaller copies cross the socket. Larger ones pass through shared memory, in parts that stay in the CPU's cache. */
const LARGEST_SENT_COPY = 32 * 1024;
const STAGE_BYTES = 2 ** 20;
const MADV_DONTNEED = 4;
const O_RDWR_CLOEXEC = 0x80002;

/** One process's allocations, and the means of moving bytes between them and the process. */
export class ProcessMemory {
  readonly registrations: Registration[] = [];
  deviceBytes = 0;
  /** By range. Freed ones stay until the range is used again, to explain late accesses. */
  private readonly blocks = new Map<number, Block>();
  /** The larger managed allocations. */
  private readonly managed = new Set<Block>();
  private file?: bigint;
  private stage?: Block;

  constructor(
    private readonly emulator: Emulator,
    private readonly gpu: Gpu,
    private readonly host: HostProcess,
    private readonly sharing: Sharing,
  ) {}

  allocate(bytes: number, details: Pick<Block, 'memory' | 'site' | 'name' | 'owner' | 'isArray'>): Block {
    const isOnDevice = details.memory === 'device';
    if (bytes + this.deviceBytes > (isOnDevice ? this.gpu.memoryBytes : 2 ** 40)) {
      fail(
        'cudaErrorMemoryAllocation',
        `it asks for ${bytes} bytes, which is more than is free`,
        'allocate less, and check that the size is not negative',
      );
    }
    const block = { ...this.emulator.allocator.allocate(bytes, !isOnDevice), ...details };
    if (isOnDevice) this.deviceBytes += bytes;
    else {
      this.sharing.share(block);
      const flags = MAP_SHARED | MAP_FIXED_NOREPLACE;
      const mapped = this.host.invoke(
        'mmap',
        block.address,
        Math.max(bytes, 1),
        PROT_READ_WRITE,
        flags,
        this.openFile(),
        block.place,
      );
      if (mapped !== block.address)
        throw new EmulatorFullError('the program could not map the memory that it shares with the emulator');
    }
    if (details.memory === 'managed' && bytes >= LEAST_FOLLOWED_BYTES) this.managed.add(block);
    this.blocks.set(rangeOf(block.address), block);
    return block;
  }

  free(block: Block, site: CallSite): void {
    if (block.memory === 'device') this.deviceBytes -= block.bytes;
    else this.host.invoke('munmap', block.address, Math.max(block.bytes, 1));
    this.managed.delete(block);
    block.freedAt = site;
    this.giveBack(block);
  }

  private giveBack(block: Block): void {
    if (block.memory !== 'device') this.sharing.unshare(block);
    this.emulator.allocator.free(block);
  }

  /** As a GPU does, takes managed pages out of the process's page table, so that the host's next touch of them shows. */
  takeManagedPages(blocks: Iterable<Pick<Block, 'address' | 'bytes'>> = this.managed): void {
    for (const { address, bytes } of blocks) this.host.invoke('madvise', address, bytes, MADV_DONTNEED);
  }

  private get live(): Block[] {
    return [...this.blocks.values()].filter(({ freedAt }) => !freedAt);
  }

  reset(site: CallSite): void {
    this.registrations.length = 0;
    for (const block of this.live) this.free(block, site);
  }

  /** Gives back all that a process that has ended was holding. */
  release(): void {
    for (const block of this.live) this.giveBack(block);
  }

  /** The allocation, live or freed, whose range of addresses this is in. */
  near(address: bigint): Block | undefined {
    return this.blocks.get(rangeOf(address));
  }

  at(address: bigint): Block | undefined {
    const block = this.near(address);
    return block && !block.freedAt && contains(block, address) ? block : undefined;
  }

  residenceOf(address: bigint): Residence {
    const block = this.at(address);
    return block?.isArray ? 'array' : (block?.memory ?? (this.registrationAt(address) ? 'pinned' : 'pageable'));
  }

  registrationAt(address: bigint): Registration | undefined {
    return this.registrations.find((registration) => contains(registration, address));
  }

  /** The emulator's own bytes for a span, or nothing if it is the process's private memory. */
  bytesAt(address: bigint, bytes: number): Buffer | undefined {
    const block = this.near(address);
    if (!block) return undefined;
    if (block.freedAt) fail('cudaErrorInvalidValue', 'the memory has been freed', 'free it after its last use');
    const offset = Number(address - block.address);
    if (offset < 0 || offset + bytes > block.bytes) {
      fail(
        'cudaErrorInvalidValue',
        `it reaches ${bytes} bytes from offset ${offset} of an allocation of ${block.bytes}`,
        'make the size in bytes match the allocation',
      );
    }
    return this.emulator.memory.bytes.subarray(block.place + offset, block.place + offset + bytes);
  }

  read(address: bigint, bytes: number): Buffer {
    return this.bytesAt(this.unmirrored(address), bytes) ?? this.host.read(this.unmirrored(address), bytes);
  }

  write(address: bigint, data: Uint8Array): void {
    const own = this.bytesAt(this.unmirrored(address), data.length);
    if (own) own.set(data);
    else this.host.write(this.unmirrored(address), data);
  }

  fill(address: bigint, bytes: number, pattern: Uint8Array): void {
    const own = this.bytesAt(this.unmirrored(address), bytes);
    if (!own) this.write(address, Buffer.alloc(bytes, pattern));
    else if (pattern.length === 1) setBytes(own, pattern[0]!);
    else own.fill(pattern);
  }

  copy(to: bigint, from: bigint, bytes: number): void {
    const [target, source] = [this.unmirrored(to), this.unmirrored(from)];
    const [ownTarget, ownSource] = [this.bytesAt(target, bytes), this.bytesAt(source, bytes)];
    if (!ownTarget && !ownSource) this.host.invoke('memmove', target, source, bytes);
    else if (bytes <= LARGEST_SENT_COPY) this.write(target, this.read(source, bytes));
    else if (ownTarget && ownSource) moveBytes(ownTarget, ownSource);
    else if (ownTarget) this.transfer('in', source, ownTarget);
    else this.transfer('out', target, ownSource!);
  }

  /** Between launches, the truth about registered memory is in the process. */
  private unmirrored(address: bigint): bigint {
    const registration = this.registrations.find(({ mirror }) => mirror && contains(mirror, address));
    return registration ? registration.address + (address - registration.mirror!.address) : address;
  }

  /** The address by which kernels reach registered memory. */
  mirrored(registration: Registration, address: bigint): bigint {
    registration.mirror ??= this.allocate(registration.bytes, {
      memory: 'pinned',
      site: registration.site,
      owner: 'runtime',
    });
    return registration.mirror.address + (address - registration.address);
  }

  /** Runs a launch on fresh mirrors. Only what it changes goes back, since other threads may be writing beside that. */
  async withMirrors<T>(launch: () => Promise<T>): Promise<T> {
    const mirrors = this.registrations.flatMap(({ address, mirror }) => {
      if (!mirror) return [];
      const own = this.bytesAt(mirror.address, mirror.bytes)!;
      this.transfer('in', address, own);
      return { address, own, before: Buffer.from(own) };
    });
    const result = await launch();
    for (const { address, own, before } of mirrors) this.writeChanges(address, before, own);
    return result;
  }

  private writeChanges(address: bigint, before: Buffer, after: Buffer): void {
    const [stage, staged] = this.openStage();
    const half = STAGE_BYTES / 2;
    for (let done = 0; done < after.length; done += half) {
      const [old, fresh] = [before.subarray(done, done + half), after.subarray(done, done + half)];
      if (old.equals(fresh)) continue;
      moveBytes(staged, old);
      moveBytes(staged.subarray(half), fresh);
      this.host.invoke('memlaneWriteChanges', address + BigInt(done), stage, stage + BigInt(half), fresh.length);
    }
  }

  private openStage(): [address: bigint, bytes: Buffer] {
    if (!this.stage || this.stage.freedAt)
      this.stage = this.allocate(STAGE_BYTES, { memory: 'pinned', owner: 'runtime' });
    return [this.stage.address, this.bytesAt(this.stage.address, STAGE_BYTES)!];
  }

  private transfer(direction: Direction, address: bigint, own: Buffer): void {
    const [stage, staged] = this.openStage();
    for (let done = 0; done < own.length; done += STAGE_BYTES) {
      const [there, bytes] = [address + BigInt(done), Math.min(STAGE_BYTES, own.length - done)];
      if (direction === 'out') moveBytes(staged, own.subarray(done, done + bytes));
      this.host.invoke('memcpy', ...(direction === 'in' ? [stage, there] : [there, stage]), bytes);
      if (direction === 'in') moveBytes(own.subarray(done), staged.subarray(0, bytes));
    }
  }

  private openFile(): bigint {
    this.file ??= BigInt.asIntN(32, this.host.invoke('open', Buffer.from(`${this.sharing.path}\0`), O_RDWR_CLOEXEC));
    if (this.file < 0n)
      throw new MemlaneError(
        `the program could not open ${this.sharing.path}`,
        'run it as the same user as memlane, with /proc mounted',
      );
    return this.file;
  }
}
