// CUDA 13 has NVTX only in its own folder, where it needs no library.
#pragma once
#include <nvtx3/nvToolsExt.h>
