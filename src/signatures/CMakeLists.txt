file(GLOB families CONFIGURE_DEPENDS families/*.cpp)

add_library(atb_signatures OBJECT signature.cpp ${families})
target_compile_options(atb_signatures PRIVATE -O1)
compile_ops_info(atb_signatures ${PROJECT_SOURCE_DIR}/ops_configs/atb_ops_info.ini)
install_authoring_headers(signatures)
