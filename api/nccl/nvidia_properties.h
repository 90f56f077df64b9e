/* Devices, as each of NVIDIA's tables describes and fuses them. */
#ifndef API_NCCL_NVIDIA_PROPERTIES_H
#define API_NCCL_NVIDIA_PROPERTIES_H

#include "api/nccl/nvidia.h"

/* NCCL frees the path. */
enum nccl_result pci_path_v2(int index, char **path);
enum nccl_result pointer_types_v2(int index, int *types);
enum nccl_result properties_v5(int index, struct nccl_properties_v5 *properties);
enum nccl_result properties_v6(int index, struct nccl_properties_v5 *properties);
enum nccl_result properties_v7(int index, struct nccl_properties_v7 *properties);
enum nccl_result properties_v8(int index, struct nccl_properties_v8 *properties);
enum nccl_result properties_v9(int index, struct nccl_properties_v9 *properties);
enum nccl_result properties_v11(int index, struct nccl_properties_v11 *properties);
enum nccl_result properties_v12(int index, struct nccl_properties_v12 *properties);

enum nccl_result make_device_v9(int *index, struct nccl_members_v9 *members);
enum nccl_result make_device_v12(int *index, struct nccl_members_v12 *members);

#endif
