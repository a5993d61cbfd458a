/** Small contiguous copies that were issued together: for each, its destination, its source and its bytes. */
export class Batch {
  count = 0;
  /** The allocations that it writes, and that it reads. */
  readonly targets = new Set<object>();
  readonly sources = new Set<object>();

  constructor(public list: Float64Array = new Float64Array(6)) {}

  add(to: number, from: number, bytes: number): void {
    const at = 3 * this.count++;
    if (at === this.list.length) {
      const longer = new Float64Array(8 * at);
      longer.set(this.list);
      this.list = longer;
    }
    this.list[at] = to;
    this.list[at + 1] = from;
    this.list[at + 2] = bytes;
  }

  /** Cuts it into runs, in order, within each of which no copy writes what another reads or writes. */
  independentRuns(first = 0, end = this.count): [first: number, end: number][] {
    if (end - first === 1 || this.isPlainlyIndependent(first, end) || this.isIndependent(first, end))
      return [[first, end]];
    const middle = (first + end) >>> 1;
    return [...this.independentRuns(first, middle), ...this.independentRuns(middle, end)];
  }

  /** The common case needs no sorting: destinations in rising order, in other allocations than the sources. */
  private isPlainlyIndependent(first: number, end: number): boolean {
    const { list } = this;
    for (let at = 3 * first; at < 3 * end - 3; at += 3) if (list[at]! + list[at + 2]! > list[at + 3]!) return false;
    return ![...this.targets].some((target) => this.sources.has(target));
  }

  /** Whether spans meet depends only on how many are open, so their starts and ends are sorted apart. */
  private isIndependent(first: number, end: number): boolean {
    const sorted = (side: number, isEnd: boolean): Float64Array =>
      new Float64Array(end - first)
        .map((_, index) => this.list[3 * (first + index) + side]! + (isEnd ? this.list[3 * (first + index) + 2]! : 0))
        .sort();
    const [writeStarts, writeEnds, readStarts, readEnds] = [
      sorted(0, false),
      sorted(0, true),
      sorted(1, false),
      sorted(1, true),
    ];
    let [opened, closed] = [0, 0];
    return writeStarts.every((start, index) => {
      while (opened < readStarts.length && readStarts[opened]! < writeEnds[index]!) opened++;
      while (closed < readEnds.length && readEnds[closed]! <= start) closed++;
      return opened === closed && (index === 0 || writeEnds[index - 1]! <= start);
    });
  }
}
