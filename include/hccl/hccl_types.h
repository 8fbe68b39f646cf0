// The types of the collective communication library.
#pragma once

/// A communicator: one rank's handle on a group of ranks.
typedef void *HcclComm;
