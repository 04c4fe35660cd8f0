#pragma once

#include "store/model/labels.h"
