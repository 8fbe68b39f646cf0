// The opaque types of the aclnn interface, and the calls that describe a tensor. Link with -lnnopbase.
#pragma once

#include <stdint.h>

#include "acl/acl_base.h"

#ifdef __cplusplus
#include <cstdlib>
#endif

typedef struct aclTensor aclTensor;
typedef struct aclTensorList aclTensorList;
typedef struct aclIntArray aclIntArray;
typedef struct aclOpExecutor aclOpExecutor;
typedef int32_t aclnnStatus;

#ifdef __cplusplus
extern "C" {
#endif

/// Describes memory that the caller keeps. `stride` and `offset` count elements, and a null `stride` means contiguous.
/// Gives null for invalid arguments; aclGetRecentErrMsg says why.
ACL_FUNC_VISIBILITY aclTensor *aclCreateTensor(const int64_t *viewDims, uint64_t viewDimsNum, aclDataType dataType,
                                               const int64_t *stride, int64_t offset, aclFormat format,
                                               const int64_t *storageDims, uint64_t storageDimsNum, void *tensorData);
/// Frees the description, not the memory. Null is accepted.
ACL_FUNC_VISIBILITY aclnnStatus aclDestroyTensor(const aclTensor *tensor);

/// The caller frees `*viewDims` with delete[].
ACL_FUNC_VISIBILITY aclnnStatus aclGetViewShape(const aclTensor *tensor, int64_t **viewDims, uint64_t *viewDimsNum);
ACL_FUNC_VISIBILITY aclnnStatus aclGetDataType(const aclTensor *tensor, aclDataType *dataType);
ACL_FUNC_VISIBILITY aclnnStatus aclGetFormat(const aclTensor *tensor, aclFormat *format);

#ifdef __cplusplus
}
#endif
