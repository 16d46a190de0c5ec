/* A snapshot of the topology as the keys of a JSON object. Threads: any. */
#pragma once

#include "perfdata/json_fields.h"
#include "sys/topology.h"

/** Writes into the object that is open. */
void topology_put_json(const struct topology *topology, struct jsonw *json);

/** Errors: PC_ERROR_CORRUPT. */
PC_CHECKED struct pc_error *topology_get_json(const json_t *object, struct topology **ret);
