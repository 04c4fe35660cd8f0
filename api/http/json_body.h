// Small request bodies that hold one JSON object.
#pragma once

#include "api/http/request.h"

extern const struct td_body_reader td_json_body;

// Parses the body of a route that uses td_json_body, whatever its Content-Type. The caller puts
// the object.
TD_MUST_USE struct td_error *td_request_json(struct td_request *request, struct json_object **ret);
