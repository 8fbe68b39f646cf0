file(GLOB families CONFIGURE_DEPENDS families/*.cpp)
file(GLOB ini_files CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/ops_configs/*.ini)

add_library(atb_signatures OBJECT signature.cpp ${families})
target_compile_options(atb_signatures PRIVATE -O1)
compile_ops_info(atb_signatures ${ini_files})
install_authoring_headers(signatures)
