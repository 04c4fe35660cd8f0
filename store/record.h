#pragma once

#include "store/model/record.h"
