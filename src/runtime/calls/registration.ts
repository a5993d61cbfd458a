import { readImage } from '../../ptx/image.js';
import { once } from '../../system/collections.js';
import type { Call } from '../call.js';
import type { Context, Handlers } from '../context.js';
import type { RegisteredSymbol } from '../modules.js';

/** The calls that nvcc's generated code makes as a program starts. */

const MOST_KERNELS_OF_UNUSED_FILE = 16;

function symbolOf(call: Call, { modules, host }: Context): RegisteredSymbol {
  const nameAt = call.pointer(3);
  return { owner: modules.get(call.pointer(0))!, name: once(() => host.readString(nameAt)) };
}

export const REGISTRATION_CALLS: Handlers = {
  __cudaRegisterFatBinary(call, { modules, host }) {
    const wrapper = call.pointer(0);
    modules.set(wrapper, { image: once(() => readImage(host, wrapper)), managed: [] });
    return wrapper;
  },
  __cudaRegisterFatBinaryEnd() {},
  // The last chance to read a file none of whose kernels ran, and to name them.
  __cudaUnregisterFatBinary(call, context) {
    const owner = context.modules.get(call.pointer(0))!;
    const kernels = [...context.kernels.values()].filter((kernel) => kernel.owner === owner);
    if (kernels.length > 0 && kernels.length <= MOST_KERNELS_OF_UNUSED_FILE) context.read(owner);
  },
  __cudaRegisterHostVar() {},
  __cudaRegisterFunction: (call, context) => void context.kernels.set(call.pointer(1), symbolOf(call, context)),
  __cudaRegisterVar: (call, context) => void context.variables.set(call.pointer(1), symbolOf(call, context)),
  __cudaRegisterManagedVar(call, context) {
    const { owner, name } = symbolOf(call, context);
    owner.managed.push({ name: name(), pointerAt: call.pointer(1) });
  },
  // Called before the host code first touches a __managed__ variable, which it does through a pointer.
  __cudaInitModule(call, context) {
    const owner = context.modules.get(call.pointer(0))!;
    for (const { name, pointerAt } of owner.managed) {
      const { address } = context.load(owner).variable(name);
      context.host.write(pointerAt, new Uint8Array(BigUint64Array.of(address).buffer));
      context.variables.set(address, { owner, name: () => name });
    }
    return 1n;
  },
  __cudaGetKernel: (call) => call.giveWords(0, call.pointer(1)),
  cudaGetKernel: (call) => call.giveWords(0, call.pointer(1)),
};
