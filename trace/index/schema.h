// The tables of an index. Raise TD_INDEX_VERSION with any change to them or to what they mean.
#pragma once

extern const char td_index_schema[];
