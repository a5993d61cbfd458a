// A driver and a CUPTI that run nothing, and a program on top of them, so that the agent can be tested with no GPU.
// Device memory cannot be touched by the host, and reads as zeros. Every module gets the same handle.
#include <cupti.h>
#include <dlfcn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>
#include <set>
#include <thread>
#include <vector>

#define WATCHABLE(X) \
  X(cuMemAllocPitch_v2) X(cuMemcpyHtoD_v2) X(cuModuleLoad) X(cuModuleLoadData) X(cuModuleUnload) X(cuLaunchKernel)

constexpr size_t DEVICE_BYTES = 1 << 20;
static const auto device = CUdeviceptr(mmap(nullptr, DEVICE_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
static const auto MODULE = CUmodule(16);
static const auto FUNCTION = CUfunction(32);
static CUpti_CallbackFunc subscriber;
static CUpti_BuffersCallbackCompleteFunc deliver;
static std::set<uint32_t> enabled;
static auto &records = *new std::vector<CUpti_ActivityKernel9>;
static uint32_t correlation;

template <class T, class Value>
static CUresult give(T *to, Value value) { return *to = T(value), CUDA_SUCCESS; }

CUresult cuFuncGetName(const char **name, CUfunction) { return give(name, "store"); }
// Loading a kernel waits for the streams' callbacks.
static void callBack();
CUresult cuFuncGetModule(CUmodule *module, CUfunction) { return std::thread(callBack).join(), give(module, MODULE); }
CUresult cuFuncGetAttribute(int *value, CUfunction_attribute name, CUfunction) {
  return give(value, name == CU_FUNC_ATTRIBUTE_PTX_VERSION ? 75 : name == CU_FUNC_ATTRIBUTE_NUM_REGS ? 16 : 0);
}
CUresult cuCtxGetCurrent(CUcontext *context) { return give(context, 48ul); }
CUresult cuStreamCreate(CUstream *stream, unsigned) { return give(stream, 64ul); }
CUresult cuStreamQuery(CUstream) { return CUDA_SUCCESS; }
CUresult cuStreamSynchronize(CUstream) { return CUDA_SUCCESS; }
CUresult cuMemcpyAsync(CUdeviceptr to, CUdeviceptr, size_t bytes, CUstream) { return memset((void *)to, 0, bytes), CUDA_SUCCESS; }

CUresult cuPointerGetAttribute(void *value, CUpointer_attribute name, CUdeviceptr address) {
  if (address - device >= DEVICE_BYTES) return CUDA_ERROR_INVALID_VALUE;
  if (name == CU_POINTER_ATTRIBUTE_RANGE_START_ADDR) return give((CUdeviceptr *)value, device);
  if (name == CU_POINTER_ATTRIBUTE_RANGE_SIZE) return give((size_t *)value, DEVICE_BYTES);
  return give((unsigned *)value, name == CU_POINTER_ATTRIBUTE_MEMORY_TYPE ? CU_MEMORYTYPE_DEVICE : 0);
}
CUresult cuPointerGetAttributes(unsigned count, CUpointer_attribute *names, void **values, CUdeviceptr address) {
  while (count--) cuPointerGetAttribute(values[count], names[count], address);
  return CUDA_SUCCESS;
}

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle *, CUpti_CallbackFunc callback, void *) { return subscriber = callback, CUPTI_SUCCESS; }
CUptiResult cuptiEnableCallback(uint32_t, CUpti_SubscriberHandle, CUpti_CallbackDomain, CUpti_CallbackId id) { return enabled.insert(id), CUPTI_SUCCESS; }
CUptiResult cuptiEnableDomain(uint32_t, CUpti_SubscriberHandle, CUpti_CallbackDomain) { return CUPTI_SUCCESS; }
CUptiResult cuptiActivityEnable(CUpti_ActivityKind) { return CUPTI_SUCCESS; }
CUptiResult cuptiActivityRegisterTimestampCallback(CUpti_TimestampCallbackFunc) { return CUPTI_SUCCESS; }
CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc, CUpti_BuffersCallbackCompleteFunc callback) { return deliver = callback, CUPTI_SUCCESS; }

CUptiResult cuptiGetCallbackName(CUpti_CallbackDomain domain, uint32_t id, const char **name) {
#define NAME(call) if (domain == CUPTI_CB_DOMAIN_DRIVER_API && id == CUPTI_DRIVER_TRACE_CBID_##call) return *name = #call, CUPTI_SUCCESS;
  WATCHABLE(NAME)
  return CUPTI_ERROR_INVALID_PARAMETER;
}

// A buffer holds one record.
CUptiResult cuptiActivityFlushAll(uint32_t) {
  for (auto &record : records) deliver(nullptr, 0, (uint8_t *)memcpy(malloc(sizeof record), &record, sizeof record), 0, sizeof record);
  return records.clear(), CUPTI_SUCCESS;
}
CUptiResult cuptiActivityGetNextRecord(uint8_t *buffer, size_t, CUpti_Activity **record) {
  return *record ? CUPTI_ERROR_MAX_LIMIT_REACHED : (*record = (CUpti_Activity *)buffer, CUPTI_SUCCESS);
}

static void announce(uint32_t id, const char *name, const void *parameters) {
  CUresult status = CUDA_SUCCESS;
  uint64_t kept;
  CUpti_CallbackData data = {};
  data.functionName = name, data.functionParams = parameters, data.functionReturnValue = &status;
  data.correlationData = &kept, data.correlationId = ++correlation;
  for (auto site : {CUPTI_API_ENTER, CUPTI_API_EXIT}) {
    data.callbackSite = site;
    if (enabled.count(id)) subscriber(nullptr, CUPTI_CB_DOMAIN_DRIVER_API, id, &data);
  }
}
#define CALL(name, ...) { name##_params parameters = {__VA_ARGS__}; announce(CUPTI_DRIVER_TRACE_CBID_##name, #name, &parameters); }

static void callBack() {
  CALL(cuMemcpyHtoD_v2, device, (void *)(device + 8192), 16)
  correlation--;
}

static void ran(const char *name) {
  CUpti_ActivityKernel9 record = {};
  record.kind = CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, record.name = name, record.correlationId = correlation;
  record.gridX = record.gridY = record.gridZ = record.blockY = record.blockZ = 1, record.blockX = 32;
  record.start = 1000, record.end = 2000;
  records.push_back(record);
}

// Its arguments are the text of one module and the file of another. Each has a kernel `store` that takes a pointer.
int main(int, char **argv) {
  reinterpret_cast<int (*)()>(dlsym(dlopen(getenv("CUDA_INJECTION64_PATH"), RTLD_NOW), "InitializeInjection"))();
  CUdeviceptr memory = device;
  CUmodule module = MODULE;
  size_t pitch = 1024;
  void *arguments[] = {&memory};
  CALL(cuMemAllocPitch_v2, &memory, &pitch, 1000, DEVICE_BYTES / pitch, 4)
  CALL(cuMemcpyHtoD_v2, device, (void *)(device + 8192), 8192)
  for (bool isFile : {false, true}) {
    if (isFile) CALL(cuModuleLoad, &module, argv[2])
    else CALL(cuModuleLoadData, &module, argv[1])
    for (int i = 0; i < (isFile ? 1 : 5); i++) {
      CALL(cuLaunchKernel, FUNCTION, 1, 1, 1, 32, 1, 1, 0, nullptr, arguments)
      ran("store");
    }
    CALL(cuModuleUnload, module)
  }
  correlation++, ran("unannounced");
  if (fork() == 0) exit(0);
  wait(nullptr);
}
