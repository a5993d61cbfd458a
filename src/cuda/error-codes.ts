/** The runtime's errors that memlane gives or explains, with the numbers and texts that programs see. */
export const CUDA_ERRORS = {
  cudaSuccess: [0, 'no error'],
  cudaErrorInvalidValue: [1, 'invalid argument'],
  cudaErrorMemoryAllocation: [2, 'out of memory'],
  cudaErrorInitializationError: [3, 'initialization error'],
  cudaErrorCudartUnloading: [4, 'driver shutting down'],
  cudaErrorInvalidConfiguration: [9, 'invalid configuration argument'],
  cudaErrorInvalidPitchValue: [12, 'invalid pitch argument'],
  cudaErrorInvalidSymbol: [13, 'invalid device symbol'],
  cudaErrorInvalidDevicePointer: [17, 'invalid device pointer'],
  cudaErrorInvalidChannelDescriptor: [20, 'invalid channel descriptor'],
  cudaErrorInvalidMemcpyDirection: [21, 'invalid copy direction for memcpy'],
  cudaErrorInvalidFilterSetting: [26, 'linear filtering not supported for non-float type'],
  cudaErrorInvalidNormSetting: [27, 'read as normalized float not supported for data type'],
  cudaErrorInsufficientDriver: [35, 'CUDA driver version is insufficient for CUDA runtime version'],
  cudaErrorMissingConfiguration: [52, '__global__ function call is not configured'],
  cudaErrorInvalidDeviceFunction: [98, 'invalid device function'],
  cudaErrorNoDevice: [100, 'no CUDA-capable device is detected'],
  cudaErrorInvalidDevice: [101, 'invalid device ordinal'],
  cudaErrorNoKernelImageForDevice: [209, 'no kernel image is available for execution on the device'],
  cudaErrorUnsupportedLimit: [215, 'limit is not supported on this architecture'],
  cudaErrorInvalidPtx: [218, 'a PTX JIT compilation failed'],
  cudaErrorUnsupportedPtxVersion: [222, 'the provided PTX was compiled with an unsupported toolchain.'],
  cudaErrorInvalidResourceHandle: [400, 'invalid resource handle'],
  cudaErrorIllegalState: [401, 'the operation cannot be performed in the present state'],
  cudaErrorSymbolNotFound: [500, 'named symbol not found'],
  cudaErrorNotReady: [600, 'device not ready'],
  cudaErrorIllegalAddress: [700, 'an illegal memory access was encountered'],
  cudaErrorLaunchOutOfResources: [701, 'too many resources requested for launch'],
  cudaErrorLaunchTimeout: [702, 'the launch timed out and was terminated'],
  cudaErrorAssert: [710, 'device-side assert triggered'],
  cudaErrorHostMemoryAlreadyRegistered: [712, 'part or all of the requested memory range is already mapped'],
  cudaErrorHostMemoryNotRegistered: [713, 'pointer does not correspond to a registered memory region'],
  cudaErrorHardwareStackError: [714, 'hardware stack error'],
  cudaErrorIllegalInstruction: [715, 'an illegal instruction was encountered'],
  cudaErrorMisalignedAddress: [716, 'misaligned address'],
  cudaErrorInvalidAddressSpace: [717, 'operation not supported on global/shared address space'],
  cudaErrorInvalidPc: [718, 'invalid program counter'],
  cudaErrorLaunchFailure: [719, 'unspecified launch failure'],
  cudaErrorCooperativeLaunchTooLarge: [720, 'too many blocks in cooperative launch'],
  cudaErrorNotPermitted: [800, 'operation not permitted'],
  cudaErrorNotSupported: [801, 'operation not supported'],
  cudaErrorStreamCaptureUnsupported: [900, 'operation not permitted when stream is capturing'],
  cudaErrorStreamCaptureInvalidated: [901, 'operation failed due to a previous error during capture'],
  cudaErrorStreamCaptureUnmatched: [903, 'capture was not ended in the same stream as it began'],
  cudaErrorStreamCaptureUnjoined: [904, 'capturing stream has unjoined work'],
  cudaErrorStreamCaptureImplicit: [906, 'operation would make the legacy stream depend on a capturing blocking stream'],
  cudaErrorGraphExecUpdateFailure: [
    910,
    'the graph update was not performed because it included changes which violated constraints specific to instantiated graph update',
  ],
  cudaErrorUnknown: [999, 'unknown error'],
} as const;

export type CudaErrorName = keyof typeof CUDA_ERRORS;

const NAMES = new Map(Object.entries(CUDA_ERRORS).map(([name, [code]]) => [code as number, name as CudaErrorName]));

export const NOT_READY: number = CUDA_ERRORS.cudaErrorNotReady[0];

/** The driver uses the same numbers. */
export const errorNameOf = (code: number): CudaErrorName | undefined => NAMES.get(code);

/** Whether an error means that a kernel has crashed. Every later call then fails with it too. */
export const isSticky = (code: number): boolean => [700, 702, 710].includes(code) || (code >= 714 && code <= 719);
