# libhccl: groups of ranks, the collectives among them, and the transports underneath. MPI is loaded at run time.
add_library(hccl SHARED
    algorithms.cpp communicator.cpp groups.cpp hccl.cpp meeting.cpp mpi_library.cpp mpi_transport.cpp mpi_world.cpp
    rank_table.cpp rival_watch.cpp room.cpp segment.cpp shared_memory_transport.cpp waiting.cpp)
set_target_properties(hccl PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
set_source_files_properties(rank_table.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON COMPILE_OPTIONS -O0)
target_link_libraries(hccl PRIVATE launcher ascendcl Threads::Threads ${CMAKE_DL_LIBS})
# MPI calls back into this library as the process ends.
target_link_options(hccl PRIVATE -Wl,-z,nodelete -Wl,--no-undefined)

install_sdk_library(hccl lib64)
