// The log: ATB_LOG(INFO) << "...". What is logged at ERROR also becomes the text of the call's error.
#pragma once

#include "mki/utils/assert/assert.h"
#include "mki/utils/log/log.h"

#define ATB_LOG(level) MKI_LOG_AT(true, ::Mki::Log::Level::level)
#define ATB_LOG_IF(condition, level) MKI_LOG_AT(condition, ::Mki::Log::Level::level)
#define ATB_CHECK(condition, message, statement) MKI_CHECK(condition, message, statement)
