openapi: 3.1.0
info:
  title: tracedepot
  version: 0.1.0
  summary: A team's repository of Intel Processor Trace recordings.
  description: |
    Upload a trace bundle, read any range of its instructions, and download it again.

    - Addresses are lower-case hex strings. TSC values and nanoseconds are decimal strings,
      because JavaScript loses integers above 2^53. An unknown value is `null`.
    - An unknown, repeated or out-of-range query parameter gets 400. An empty string parameter
      counts as not given.
    - Every `GET` route answers `HEAD`. A wrong method gets 405, with `Allow`.
    - Every reply has an `X-Request-Id`, which is in the log too. A request's own is kept if it has
      up to 128 letters, digits and `-_.:/+=@`.
    - Questions and downloads have an `ETag`. Send it as `If-None-Match` to get 304 if it still holds.
    - Another site's `Origin` gets 403 on every route, unless `--allow-origin` lists it. While there
      are no tokens, so does a `Host` that is not the daemon's.
    - Errors are `application/problem+json` (RFC 9457).
    - Later releases may add members, warning codes and event kinds. Ignore those you do not know.
servers:
  - url: /
    description: The daemon that served this file. By default it listens on 127.0.0.1:8734.
security:
  - token: []
  - {}
tags:
  - {name: Traces, description: "Upload, find, change and delete traces."}
  - {name: Questions, description: What ran in an indexed trace.}
  - {name: Debugger, description: "What `tracedepot gdb` asks, to show a trace as a stopped process."}
  - {name: Downloads, description: A trace's own data.}
  - {name: Modules, description: "Executables and debug files, stored once for the whole team."}
  - {name: Collections, description: Recording on the daemon's host.}
  - {name: Service, description: The daemon itself.}

paths:
  /v1/traces:
    post:
      tags: [Traces]
      operationId: uploadTrace
      summary: Store a bundle, a perf.data, an ftrace recording or a kernel dump
      description: The reply comes once the trace is on disk. Indexing goes on in the background.
      parameters:
        - name: name
          in: query
          description: Up to 512 bytes. By default, the name that a download carries, or else that of the traced program.
          schema: {type: string}
          example: ledger test
        - name: tag
          in: query
          description: "`KEY:VALUE`, split at the first colon. Up to 100, each key once. A download keeps its tags for the other keys."
          schema: {type: array, items: {type: string}}
          example: ["branch:main", "job:1842"]
        - name: pinned
          in: query
          description: Exempts the trace from retention.
          schema: {type: boolean}
        - name: expiresAt
          in: query
          description: A time to come, at which the trace is deleted unless it is pinned.
          schema: {type: string, format: date-time}
        - $ref: "#/components/parameters/wait"
        - $ref: "#/components/parameters/description"
        - name: Idempotency-Key
          in: header
          description: >-
            A retry with the same key stores nothing and returns the first trace, which it may pin
            or give a later `expiresAt`. The same key with other content gets 422.
          schema: {type: string, maxLength: 255}
      requestBody: {$ref: "#/components/requestBodies/Bundle"}
      responses:
        "201": {$ref: "#/components/responses/NewTrace"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "415": {$ref: "#/components/responses/Unrecognised"}
        "422": {$ref: "#/components/responses/Invalid"}
        default: {$ref: "#/components/responses/Failure"}
    get:
      tags: [Traces]
      operationId: listTraces
      summary: List traces, newest first
      description: A trace must pass every filter that is given.
      parameters:
        - name: tag
          in: query
          description: "`KEY:VALUE`, or `KEY` for any value."
          schema: {type: array, items: {type: string}}
          example: ["branch:main"]
        - name: module
          in: query
          description: The base name, system path or build id of one of the trace's modules.
          schema: {type: string}
          example: libledger.so
        - name: function
          in: query
          description: >-
            The whole name of a function that ran, inlined or not, without its parameters. Of ftrace
            and dumps, one that the tracer `function` or `function_graph` saw.
          schema: {type: string}
          example: main
        - name: q
          in: query
          description: Part of the id, the name or a tag's `KEY:VALUE`, in either case.
          schema: {type: string}
        - name: state
          in: query
          description: Keeps the traces in this state.
          schema: {type: string, enum: [indexing, ready, needs-module, failed]}
        - name: outcome
          in: query
          description: Keeps the runs that ended so.
          schema: {$ref: "#/components/schemas/Outcome"}
        - name: signature
          in: query
          description: Keeps the traces of one group of `/v1/failures`.
          schema: {$ref: "#/components/schemas/Signature"}
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/cursor"
      responses:
        "200":
          description: One page of traces.
          content:
            application/json:
              schema:
                type: object
                required: [traces, nextCursor]
                properties:
                  traces: {type: array, items: {$ref: "#/components/schemas/Trace"}}
                  caveat:
                    type: string
                    description: Only with `function`, if a trace that passes the other filters lacks part of its run.
                  nextCursor: {$ref: "#/components/schemas/Cursor"}
        "400": {$ref: "#/components/responses/BadRequest"}
        default: {$ref: "#/components/responses/Failure"}

  /v1/failures:
    get:
      tags: [Traces]
      operationId: listFailures
      summary: List failures across builds, the last seen first
      description: >-
        A group is the indexed traces that have a failure with one signature. A trace is in a group
        for each of its first 50 failures.
      parameters:
        - name: tag
          in: query
          description: "`KEY:VALUE`, or `KEY` for any value. Only such traces count, whether they passed or failed."
          schema: {type: array, items: {type: string}}
          example: ["branch:main"]
        - name: signature
          in: query
          description: Keeps this group alone.
          schema: {$ref: "#/components/schemas/Signature"}
        - name: flaky
          in: query
          description: Keeps the groups that are flaky, or those that are not.
          schema: {type: boolean}
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/cursor"
      responses:
        "200":
          description: One page of groups.
          content:
            application/json:
              schema:
                type: object
                required: [failures, nextCursor]
                properties:
                  failures: {type: array, items: {$ref: "#/components/schemas/FailureGroup"}}
                  nextCursor: {$ref: "#/components/schemas/Cursor"}
        "400": {$ref: "#/components/responses/BadRequest"}
        default: {$ref: "#/components/responses/Failure"}

  /v1/validate:
    post:
      tags: [Traces]
      operationId: validateBundle
      summary: Check a bundle, and store nothing
      description: The body may also be a `trace.json` alone, which skips the checks on files.
      parameters:
        - $ref: "#/components/parameters/description"
      requestBody: {$ref: "#/components/requestBodies/Bundle"}
      responses:
        "200":
          description: The bundle is valid.
          content:
            application/json:
              schema:
                type: object
                required: [valid, mode, warnings]
                properties:
                  valid: {const: true}
                  mode: {$ref: "#/components/schemas/Mode"}
                  warnings: {type: array, items: {$ref: "#/components/schemas/Warning"}}
                examples:
                  - {valid: true, mode: per-cpu, warnings: []}
        "400": {$ref: "#/components/responses/BadRequest"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "415": {$ref: "#/components/responses/Unrecognised"}
        "422": {$ref: "#/components/responses/Invalid"}
        default: {$ref: "#/components/responses/Failure"}

  /v1/traces/{id}:
    parameters:
      - $ref: "#/components/parameters/id"
    get:
      tags: [Traces]
      operationId: getTrace
      summary: Show a trace
      parameters:
        - $ref: "#/components/parameters/wait"
      responses:
        "200": {$ref: "#/components/responses/Trace"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "404": {$ref: "#/components/responses/NotFound"}
        default: {$ref: "#/components/responses/Failure"}
    patch:
      tags: [Traces]
      operationId: changeTrace
      summary: Rename, tag or pin a trace
      description: All of the patch applies, or none of it.
      requestBody:
        required: true
        description: A JSON merge patch (RFC 7396) of up to 4 MiB, whatever its `Content-Type`.
        content:
          application/json:
            schema: {$ref: "#/components/schemas/TracePatch"}
          application/merge-patch+json:
            schema: {$ref: "#/components/schemas/TracePatch"}
      responses:
        "200": {$ref: "#/components/responses/Trace"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "404": {$ref: "#/components/responses/NotFound"}
        "413": {$ref: "#/components/responses/TooLarge"}
        default: {$ref: "#/components/responses/Failure"}
    delete:
      tags: [Traces]
      operationId: deleteTrace
      summary: Delete a trace
      description: Also frees the files that nothing else uses.
      parameters:
        - name: evenIfPinned
          in: query
          description: Deletes a pinned trace too.
          schema: {type: boolean, default: false}
      responses:
        "204": {description: The trace is gone.}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Pinned"}
        default: {$ref: "#/components/responses/Failure"}

  /v1/traces/{id}/expiry:
    parameters:
      - $ref: "#/components/parameters/id"
    get:
      tags: [Traces]
      operationId: getExpiry
      summary: Tell when time deletes a trace, unless it is pinned
      description: Ask before an unpin. `--retain-size` may take a trace sooner.
      responses:
        "200":
          description: The trace's expiry.
          content:
            application/json:
              schema:
                type: object
                required: [rule, dueAt, overdue, graceSeconds]
                properties:
                  rule: {type: [string, "null"], enum: [expiresAt, retain-for, null]}
                  dueAt: {type: [string, "null"], format: date-time}
                  overdue: {type: boolean, description: That time has come.}
                  graceSeconds: {type: integer, description: How long an unpinned trace is still spared.}
        "404": {$ref: "#/components/responses/NotFound"}
        default: {$ref: "#/components/responses/Failure"}

  /v1/traces/{id}/reindex:
    parameters:
      - $ref: "#/components/parameters/id"
    post:
      tags: [Traces]
      operationId: reindexTrace
      summary: Index a trace again
      description: >-
        A `failed` trace becomes `indexing`, and gets all its tries again. Any other serves from its
        old index meanwhile. One that is queued already is left as it is.
      parameters:
        - $ref: "#/components/parameters/wait"
      responses:
        "200": {$ref: "#/components/responses/Trace"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "404": {$ref: "#/components/responses/NotFound"}
        default: {$ref: "#/components/responses/Failure"}

  /v1/traces/{id}/threads:
    parameters:
      - $ref: "#/components/parameters/id"
    get:
      tags: [Traces]
      operationId: listThreads
      summary: List a trace's threads
      description: >-
        Threads with no decoded instruction are listed too. A kernel trace has pid 1 and a thread
        `kernel_cpu_N` for each CPU, whose id is the tid.
      parameters:
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/cursor"
      responses:
        "200":
          description: One page of threads.
          content:
            application/json:
              schema:
                type: object
                required: [threads, nextCursor]
                properties:
                  threads: {type: array, items: {$ref: "#/components/schemas/Thread"}}
                  nextCursor: {$ref: "#/components/schemas/Cursor"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        default: {$ref: "#/components/responses/Failure"}

  /v1/baselines/wanted:
    post:
      tags: [Traces]
      operationId: askWhetherBaselineIsWanted
      summary: Ask whether to keep a passing run of a test
      description: >-
        It is wanted if the tags name the default branch, and no run of that name and command
        has passed there in the last 24 hours. The answer reserves nothing.
      parameters:
        - name: name
          in: query
          description: As its upload would give it.
          schema: {type: string}
        - name: tag
          in: query
          description: "`KEY:VALUE`, as its upload would give them."
          schema: {type: array, items: {type: string}}
          example: ["branch:main"]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [command]
              additionalProperties: false
              properties:
                command: {type: array, minItems: 1, items: {type: string}}
                directory: {type: string, description: Where it runs.}
      responses:
        "200":
          description: The answer.
          content:
            application/json:
              schema:
                type: object
                required: [wanted]
                properties:
                  wanted: {type: boolean}
        "400": {$ref: "#/components/responses/BadRequest"}
        "413": {$ref: "#/components/responses/TooLarge"}
        default: {$ref: "#/components/responses/Failure"}

  /v1/traces/{id}/baselines:
    parameters:
      - $ref: "#/components/parameters/id"
    get:
      tags: [Traces]
      operationId: listBaselines
      summary: List the passing runs to compare a trace with
      description: >-
        Other traces that are ready and passed, the best first: those of the same name and command,
        then of the same name, then of the same command. Within each, the target branch comes first,
        then the default branch, the trace's own, and runs with no branch; no other is listed. Within
        a branch come the runs before this one, newest first, and then the later ones.
      parameters:
        - name: limit
          in: query
          description: The most runs.
          schema: {type: integer, minimum: 1, maximum: 100, default: 5}
      responses:
        "200":
          description: The runs, if there are any.
          content:
            application/json:
              schema:
                type: object
                required: [baselines]
                properties:
                  baselines:
                    type: array
                    items:
                      type: object
                      required: [likeness, chosen, trace]
                      properties:
                        likeness:
                          type: string
                          enum: [name-and-command, name, command]
                          description: What the run is known to share with this one.
                        chosen: {type: boolean, description: The explanation goes by it.}
                        trace: {$ref: "#/components/schemas/Trace"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "404": {$ref: "#/components/responses/NotFound"}
        default: {$ref: "#/components/responses/Failure"}

  /v1/traces/{id}/modules:
    parameters:
      - $ref: "#/components/parameters/id"
    get:
      tags: [Traces]
      operationId: listModules
      summary: List a trace's modules
      parameters:
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/cursor"
      responses:
        "200":
          description: One page of modules.
          content:
            application/json:
              schema:
                type: object
                required: [modules, nextCursor]
                properties:
                  modules: {type: array, items: {$ref: "#/components/schemas/Module"}}
                  nextCursor: {$ref: "#/components/schemas/Cursor"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "404": {$ref: "#/components/responses/NotFound"}
        default: {$ref: "#/components/responses/Failure"}

  /v1/traces/{id}/threads/{tid}/instructions:
    parameters:
      - $ref: "#/components/parameters/id"
      - $ref: "#/components/parameters/tid"
    get:
      tags: [Questions]
      operationId: listInstructions
      summary: Read a range of a thread's instructions
      description: >-
        A range that runs past either end of the thread is cut to fit. If a failure comes after the
        reply has begun, the connection closes without the last chunk, which clients report.
      parameters:
        - name: start
          in: query
          description: The first instruction's index. A negative one counts from the end.
          schema: {type: integer, format: int64, default: 0}
          example: -20
        - name: time
          in: query
          description: In place of `start`, a time in nanoseconds, on the clock of `timeNs`.
          schema: {type: string, pattern: "^[0-9]+$"}
        - name: count
          in: query
          description: >-
            For `json`, 100 by default and up to 100000. The other formats take any count, and by
            default run to the end of the thread.
          schema: {type: integer, format: int64, minimum: 0}
        - name: fields
          in: query
          description: The members that each instruction has, with commas between. By default, all but `entry`.
          schema: {type: string}
          example: address,function,line
        - name: format
          in: query
          description: "`ndjson` and `text` stream one instruction or event on each line."
          schema: {type: string, enum: [json, ndjson, text], default: json}
        - name: syntax
          in: query
          description: Of the disassembly.
          schema: {type: string, enum: [att, intel], default: att}
        - $ref: "#/components/parameters/revision"
      responses:
        "200":
          description: The instructions, and the events among them.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/InstructionPage"}
            application/x-ndjson:
              schema:
                description: Each line.
                anyOf:
                  - $ref: "#/components/schemas/Instruction"
                  - $ref: "#/components/schemas/Event"
            text/plain:
              schema: {type: string, description: For people. Its layout may change.}
        "304": {$ref: "#/components/responses/NotModified"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        default: {$ref: "#/components/responses/Failure"}

  /v1/traces/{id}/threads/{tid}/calls:
    parameters:
      - $ref: "#/components/parameters/id"
      - $ref: "#/components/parameters/tid"
    get:
      tags: [Questions]
      operationId: listCalls
      summary: List the calls that overlap a range
      description: A page may be short or empty and still not be the last.
      parameters:
        - name: start
          in: query
          description: The range's first instruction. A negative one counts from the end.
          schema: {type: integer, format: int64, default: 0}
        - name: count
          in: query
          description: The range's length. By default, the rest of the thread.
          schema: {type: integer, format: int64, minimum: 0}
        - name: minInstructions
          in: query
          description: Leaves out shorter calls. From 32768 up, calls come from the index alone.
          schema: {type: integer, format: int64, minimum: 0, default: 0}
        - name: limit
          in: query
          description: The most calls to return.
          schema: {type: integer, format: int64, minimum: 1, maximum: 100000, default: 10000}
        - name: cursor
          in: query
          description: The `nextCursor` of the page before. Keep the other parameters.
          schema: {type: string}
        - name: times
          in: query
          description: By default `exact`, or `estimated` if `minInstructions` is 32768 or more.
          schema: {type: string, enum: [exact, estimated, none]}
        - $ref: "#/components/parameters/revision"
      responses:
        "200":
          description: One page, by start and then outermost first.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Calls"}
        "304": {$ref: "#/components/responses/NotModified"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        default: {$ref: "#/components/responses/Failure"}

  /v1/traces/{id}/threads/{tid}/activity:
    parameters:
      - $ref: "#/components/parameters/id"
      - $ref: "#/components/parameters/tid"
    get:
      tags: [Questions]
      operationId: getActivity
      summary: Tell how deep the stack goes in each slice of a range
      parameters:
        - name: start
          in: query
          description: The first slice's first instruction. A negative one counts from the end.
          schema: {type: integer, format: int64, default: 0}
        - name: slice
          in: query
          description: >-
            The instructions in a slice. By default, so many that the rest of the thread fits. From
            32768 up, depths are sampled.
          schema: {type: integer, format: int64, minimum: 1}
        - name: limit
          in: query
          description: The most slices to return.
          schema: {type: integer, format: int64, minimum: 1, maximum: 1024, default: 1024}
        - $ref: "#/components/parameters/revision"
      responses:
        "200":
          description: The depths.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Activity"}
        "304": {$ref: "#/components/responses/NotModified"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        default: {$ref: "#/components/responses/Failure"}

  /v1/traces/{id}/export:
    parameters:
      - $ref: "#/components/parameters/id"
    get:
      tags: [Questions]
      operationId: exportTimeline
      summary: Stream calls and gaps for the Perfetto UI
      parameters:
        - name: format
          in: query
          description: Of the timeline.
          schema: {type: string, enum: [perfetto], default: perfetto}
        - name: tid
          in: query
          description: A thread, or `main`. By default all, or `main` if a range is given.
          schema: {type: string}
        - name: start
          in: query
          description: The range's first instruction. A negative one counts from the end.
          schema: {type: integer, format: int64, default: 0}
        - name: count
          in: query
          description: The range's length. By default, the rest of the thread.
          schema: {type: integer, format: int64, minimum: 0}
        - name: minInstructions
          in: query
          description: Leaves out shorter calls. From 32768 up, calls come from the index alone.
          schema: {type: integer, format: int64, minimum: 0, default: 0}
        - $ref: "#/components/parameters/revision"
      responses:
        "200":
          description: The timeline, in Chrome's JSON trace event format.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Timeline"}
        "304": {$ref: "#/components/responses/NotModified"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        default: {$ref: "#/components/responses/Failure"}

  /v1/traces/{id}/profile:
    parameters:
      - $ref: "#/components/parameters/id"
    get:
      tags: [Questions]
      operationId: getProfile
      summary: Count the calls and instructions of each function
      parameters:
        - name: tid
          in: query
          description: A thread's id, or `main`. By default, all threads are summed.
          schema: {type: string, pattern: "^([0-9]+|main)$"}
        - name: module
          in: query
          description: A base name. Keeps its functions, or the paths that end in one.
          schema: {type: string}
        - name: sort
          in: query
          description: The largest comes first.
          schema: {type: string, enum: [self, total, calls], default: self}
        - name: format
          in: query
          description: >-
            `folded` streams every call path with its instructions, for flame graphs. It takes no
            `sort`, `limit` or `cursor`.
          schema: {type: string, enum: [json, folded], default: json}
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/cursor"
        - $ref: "#/components/parameters/revision"
      responses:
        "200":
          description: The profile.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Profile"}
            text/plain:
              schema: {type: string}
              example: "_start;main;parse 1200\n"
        "304": {$ref: "#/components/responses/NotModified"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        default: {$ref: "#/components/responses/Failure"}

  /v1/traces/{id}/paths:
    parameters:
      - $ref: "#/components/parameters/id"
    get:
      tags: [Questions]
      operationId: listCallPaths
      summary: List the heaviest paths of calls, for a flame graph
      parameters:
        - name: tid
          in: query
          description: A thread's id, or `main`. By default, all threads are summed.
          schema: {type: string, pattern: "^([0-9]+|main)$"}
        - name: module
          in: query
          description: A base name. Counts only the paths that end in that module.
          schema: {type: string}
        - name: under
          in: query
          description: The `id` of a path. Keeps it, its callers and what it called.
          schema: {type: integer, format: int64, minimum: 0, maximum: 2147483647}
        - name: limit
          in: query
          description: The most paths to return, besides the callers of `under`.
          schema: {type: integer, format: int64, minimum: 1, maximum: 100000, default: 1000}
        - $ref: "#/components/parameters/revision"
      responses:
        "200":
          description: The paths, heaviest first. Each comes after its parent.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/CallPaths"}
        "304": {$ref: "#/components/responses/NotModified"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        default: {$ref: "#/components/responses/Failure"}

  /v1/traces/{id}/coverage:
    parameters:
      - $ref: "#/components/parameters/id"
    get:
      tags: [Questions]
      operationId: getCoverage
      summary: Count how often each source line ran
      description: >-
        Covers the compilation units in which something ran, over all threads. Empty if none has
        debug information.
      parameters:
        - name: module
          in: query
          description: A base name. By default, all modules.
          schema: {type: string}
        - $ref: "#/components/parameters/revision"
      responses:
        "200":
          description: An lcov tracefile. If the trace lacks part of its run, it begins with a comment that says so.
          content:
            text/plain:
              schema: {type: string}
        "304": {$ref: "#/components/responses/NotModified"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        default: {$ref: "#/components/responses/Failure"}

  /v1/traces/{id}/source:
    parameters:
      - $ref: "#/components/parameters/id"
    get:
      tags: [Questions]
      operationId: getSource
      summary: Read a source file that was kept, or list them
      parameters:
        - name: file
          in: query
          description: A path, or a tail of it that only one file has. Without it, the files are listed.
          schema: {type: string}
        - name: against
          in: query
          description: The id of another trace, whose text of the file tells which lines have `changed`.
          schema: {type: string}
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/cursor"
        - $ref: "#/components/parameters/revision"
      responses:
        "200":
          description: The file, or a page of the list.
          content:
            application/json:
              schema:
                oneOf:
                  - $ref: "#/components/schemas/SourceFile"
                  - $ref: "#/components/schemas/SourceFiles"
        "304": {$ref: "#/components/responses/NotModified"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        default: {$ref: "#/components/responses/Failure"}

  /v1/traces/{id}/threads/{tid}/search:
    parameters:
      - $ref: "#/components/parameters/id"
      - $ref: "#/components/parameters/tid"
    get:
      tags: [Questions]
      operationId: search
      summary: Find where a function, a line or an address ran
      description: >-
        Give one of `function`, `address` and `line`. A request does bounded work, so a page may be
        short or empty although `next` is set.
      parameters:
        - name: function
          in: query
          description: >-
            A name, or `MODULE+0xENTRY`. Matches its entries or, if it ran only inlined, arrivals at
            its copies.
          schema: {type: string}
          x-in-example: true
        - name: address
          in: query
          description: Such as `0x401a2f`, at run time. With `module`, the file's own address too.
          schema: {type: string}
        - name: line
          in: query
          description: "`FILE:NUMBER`, with any tail of the path. Matches each arrival at the line."
          schema: {type: string}
        - name: module
          in: query
          description: Keeps the search to the module with this base name.
          schema: {type: string}
        - name: ongoing
          in: query
          description: >-
            If the thread ran the function but the trace has none of its entries there, matches
            wherever the thread comes to it.
          schema: {type: boolean, default: false}
        - name: limit
          in: query
          description: The most matches to return.
          schema: {type: integer, format: int64, minimum: 1, maximum: 100000, default: 1000}
        - name: from
          in: query
          description: >-
            The first instruction that may match. A negative index counts from the end.
            The default is the first instruction or, going backward, the last.
          schema: {type: integer, format: int64}
        - name: direction
          in: query
          description: In time.
          schema: {type: string, enum: [forward, backward], default: forward}
        - $ref: "#/components/parameters/revision"
      responses:
        "200":
          description: The matches, nearest first.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Matches"}
        "304": {$ref: "#/components/responses/NotModified"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        default: {$ref: "#/components/responses/Failure"}

  /v1/traces/{id}/threads/{tid}/step:
    parameters:
      - $ref: "#/components/parameters/id"
      - $ref: "#/components/parameters/tid"
    get:
      tags: [Questions]
      operationId: step
      summary: Step from an instruction, as a debugger would
      parameters:
        - name: by
          in: query
          description: >-
            `line` goes into calls, and `own-line` stops only in own code. `over` passes calls, and
            `out` leaves the function.
          schema: {type: string, enum: [instruction, line, own-line, over, out], default: instruction}
        - name: from
          in: query
          description: >-
            Where the step begins. A negative index counts from the end.
            The default is the first instruction or, going backward, the last.
          schema: {type: integer, format: int64}
        - name: direction
          in: query
          description: In time.
          schema: {type: string, enum: [forward, backward], default: forward}
        - $ref: "#/components/parameters/revision"
      responses:
        "200":
          description: Where it ends.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Step"}
        "304": {$ref: "#/components/responses/NotModified"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        default: {$ref: "#/components/responses/Failure"}

  /v1/traces/{id}/diff:
    parameters:
      - $ref: "#/components/parameters/id"
    get:
      tags: [Questions]
      operationId: getDiff
      summary: Find where two runs went different ways
      description: After each divergence, the comparison takes up again where that function returns.
      parameters:
        - name: against
          in: query
          required: true
          description: The id of the other trace.
          schema: {type: string}
        - name: module
          in: query
          description: Compares only these modules. By default, own code; a module that is not own is compared whole.
          schema: {type: array, items: {type: string}}
        - name: path
          in: query
          description: Compares only the source files that have one of these in their path, as whole names, own or not.
          schema: {type: array, items: {type: string}}
        - name: from
          in: query
          description: Begins where each thread first enters this function, and leaves out the pairs that do not.
          schema: {type: string}
        - name: tid
          in: query
          description: Compares only this thread of this trace. By default, every thread or goroutine that has a counterpart.
          schema: {type: string}
        - name: againstTid
          in: query
          description: The same for the other trace. With only one of the two, the other is its counterpart.
          schema: {type: string}
        - name: start
          in: query
          description: The instruction at which to begin. A negative one counts from the end.
          schema: {type: integer, format: int64, default: 0}
        - name: againstStart
          in: query
          description: The same in the other trace.
          schema: {type: integer, format: int64, default: 0}
        - name: limit
          in: query
          description: The most divergences to return.
          schema: {type: integer, format: int64, minimum: 1, maximum: 1000, default: 100}
        - name: lineLimit
          in: query
          description: The most lines in `onlyHere`, and in `onlyThere`.
          schema: {type: integer, format: int64, minimum: 0, maximum: 100000, default: 1000}
        - $ref: "#/components/parameters/revision"
      responses:
        "200":
          description: The differences.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Diff"}
        "304": {$ref: "#/components/responses/NotModified"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        default: {$ref: "#/components/responses/Failure"}

  /v1/traces/{id}/layers:
    parameters:
      - $ref: "#/components/parameters/id"
    get:
      tags: [Questions]
      operationId: listLayers
      summary: List the levels at which the trace's threads can be seen
      parameters:
        - $ref: "#/components/parameters/revision"
      responses:
        "200":
          description: The layers, from the bottom up.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Layers"}
        "304": {$ref: "#/components/responses/NotModified"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        default: {$ref: "#/components/responses/Failure"}

  /v1/traces/{id}/layers/{layer}:
    parameters:
      - $ref: "#/components/parameters/id"
      - name: layer
        in: path
        required: true
        description: A name from the list of layers.
        schema: {type: string, examples: [tasks]}
    get:
      tags: [Questions]
      operationId: getLayer
      summary: List the threads of one layer
      description: A layer that is unavailable gives 409, with the reason.
      parameters:
        - name: pid
          in: query
          description: Only the rows of this process.
          schema: {type: integer, format: int64, minimum: 0, maximum: 2147483647}
        - name: row
          in: query
          description: In a PT trace, only the row with this id.
          schema: {type: integer, format: int64, minimum: 0, maximum: 2147483647}
        - name: dead
          in: query
          description: In a PT trace, also the goroutines that have ended.
          schema: {type: boolean, default: false}
        - name: rangeStart
          in: query
          description: In a PT trace, how many of each row's ranges to pass over.
          schema: {type: integer, format: int64, minimum: 0, default: 0}
        - name: rangeLimit
          in: query
          description: In a PT trace, how many of each row's ranges to give.
          schema: {type: integer, format: int64, minimum: 0, maximum: 100000, default: 1000}
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/cursor"
        - $ref: "#/components/parameters/revision"
      responses:
        "200":
          description: A page of rows.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/LayerPage"}
        "304": {$ref: "#/components/responses/NotModified"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        default: {$ref: "#/components/responses/Failure"}

  /v1/traces/{id}/explanation:
    parameters:
      - $ref: "#/components/parameters/id"
    get:
      tags: [Questions]
      operationId: getExplanation
      summary: Read what failed, and which lines most likely caused it
      description: >-
        A run that passed has no failures and no suspects. Of a kernel dump, it gives the panic alone.
        A token with only the scope `upload` gets the benefit of all baselines, but the ids, commits
        and source text of only those that it sent.
      parameters:
        - name: against
          in: query
          description: Passing runs, the best first. Without any, the server chooses up to three.
          schema: {type: array, maxItems: 16, items: {type: string}}
        - name: wait
          in: query
          description: Wait for the indexes of the trace and of its baselines, for an hour at most.
          schema: {type: boolean, default: false}
        - $ref: "#/components/parameters/revision"
      responses:
        "200":
          description: The explanation.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Explanation"}
        "304": {$ref: "#/components/responses/NotModified"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        default: {$ref: "#/components/responses/Failure"}

  /v1/traces/{id}/memory:
    parameters:
      - $ref: "#/components/parameters/id"
    get:
      tags: [Questions]
      operationId: getMemory
      summary: Read the registers at a crash or a time-out
      description: >-
        For a trace of `record --keep-memory`, whose `recording` has `hasMemory`; 404 for any other.
        This and the routes below it take the scope `memory`.
      parameters:
        - $ref: "#/components/parameters/revision"
      responses:
        "200":
          description: The processes whose memory was kept.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Memory"}
        "304": {$ref: "#/components/responses/NotModified"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        default: {$ref: "#/components/responses/Failure"}

  /v1/traces/{id}/memory/{pid}/bytes:
    parameters:
      - $ref: "#/components/parameters/id"
      - $ref: "#/components/parameters/pid"
    get:
      tags: [Questions]
      operationId: readMemory
      summary: Read a range of a process's memory
      parameters:
        - name: address
          in: query
          required: true
          description: Of the first byte, in hex with `0x`.
          schema: {type: string}
        - name: size
          in: query
          required: true
          description: In bytes.
          schema: {type: integer, minimum: 1, maximum: 1048576}
      responses:
        "200":
          description: >-
            The parts that are known, in order: kept pages, untouched ones, and those of a module
            that are as in its file. The rest was not mapped, or is not known.
          content:
            application/json:
              schema:
                type: object
                required: [ranges]
                properties:
                  ranges:
                    type: array
                    items:
                      type: object
                      required: [address, size, hex]
                      properties:
                        address: {$ref: "#/components/schemas/Address"}
                        size: {type: integer}
                        hex: {type: string, description: Two digits for each byte.}
        "304": {$ref: "#/components/responses/NotModified"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        default: {$ref: "#/components/responses/Failure"}

  /v1/traces/{id}/memory/{pid}/core:
    parameters:
      - $ref: "#/components/parameters/id"
      - $ref: "#/components/parameters/pid"
    get:
      tags: [Downloads]
      operationId: downloadCore
      summary: Download a process's registers and memory as an ELF core file
      responses:
        "200":
          description: The file.
          content:
            application/octet-stream: {}
        "304": {$ref: "#/components/responses/NotModified"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        default: {$ref: "#/components/responses/Failure"}

  /v1/traces/{id}/output:
    parameters:
      - $ref: "#/components/parameters/id"
    get:
      tags: [Questions]
      operationId: getOutput
      summary: Read what the command wrote
      description: >-
        The start and the end of its output, with secrets masked. 404 for a trace that holds none.
      parameters:
        - name: stream
          in: query
          description: By default both, in order. A piece that may be of either is always given.
          schema: {type: string, enum: [stdout, stderr]}
        - name: format
          in: query
          description: >-
            `text` gives the bytes as they were written, and a line in brackets for a gap. It takes
            no `limit` or `cursor`.
          schema: {type: string, enum: [json, text], default: json}
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/cursor"
        - $ref: "#/components/parameters/revision"
      responses:
        "200":
          description: The output.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Output"}
            text/plain:
              schema: {type: string}
              example: "FAIL: total is 90\n"
        "304": {$ref: "#/components/responses/NotModified"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        default: {$ref: "#/components/responses/Failure"}

  /v1/traces/{id}/ending:
    parameters:
      - $ref: "#/components/parameters/id"
    get:
      tags: [Questions]
      operationId: getEnding
      summary: Read how a run ended
      description: >-
        The stack and the last source lines of the thread that failed, or else the main one, and
        where the other threads were.
      parameters:
        - $ref: "#/components/parameters/revision"
      responses:
        "200":
          description: The ending.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Ending"}
        "304": {$ref: "#/components/responses/NotModified"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        default: {$ref: "#/components/responses/Failure"}

  /v1/traces/{id}/threads/{tid}/lines:
    parameters:
      - $ref: "#/components/parameters/id"
      - $ref: "#/components/parameters/tid"
    get:
      tags: [Questions]
      operationId: getLines
      summary: Read the last source lines that ran up to an instruction
      description: A request looks back about 5 million instructions, so a page may be short or empty.
      parameters:
        - name: at
          in: query
          description: An instruction's index, cut to fit. A negative one counts from the end.
          schema: {type: integer, format: int64, default: -1}
        - name: count
          in: query
          description: The most lines to return.
          schema: {type: integer, format: int64, minimum: 1, maximum: 100000, default: 20}
        - name: module
          in: query
          description: Only lines of the module with this base name or system path.
          schema: {type: string}
        - name: system
          in: query
          description: >-
            Whether to include system libraries and headers. By default, only with `module` and in
            a kernel trace.
          schema: {type: boolean}
        - $ref: "#/components/parameters/revision"
      responses:
        "200":
          description: The lines.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Lines"}
        "304": {$ref: "#/components/responses/NotModified"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        default: {$ref: "#/components/responses/Failure"}

  /v1/traces/{id}/threads/{tid}/stack:
    parameters:
      - $ref: "#/components/parameters/id"
      - $ref: "#/components/parameters/tid"
    get:
      tags: [Questions]
      operationId: getStack
      summary: Read the call stack at an instruction
      description: A tail call, as from a PLT stub, replaces its frame.
      parameters:
        - name: at
          in: query
          description: An instruction's index, cut to fit. A negative one counts from the end.
          schema: {type: integer, format: int64, default: -1}
        - name: limit
          in: query
          description: The most frames to return.
          schema: {type: integer, format: int64, minimum: 1, maximum: 100000, default: 1000}
        - name: skip
          in: query
          description: Innermost frames to leave out.
          schema: {type: integer, format: int64, minimum: 0, default: 0}
        - $ref: "#/components/parameters/revision"
      responses:
        "200":
          description: The stack.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Stack"}
        "304": {$ref: "#/components/responses/NotModified"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        default: {$ref: "#/components/responses/Failure"}

  /v1/traces/{id}/debugger/program:
    parameters:
      - $ref: "#/components/parameters/id"
    get:
      tags: [Debugger]
      operationId: getDebuggerProgram
      summary: List the files of the program that ran at a moment
      description: >-
        It has every module that the process mapped between two execs, the program first. Of two
        that lay at the same addresses, it has the one of that moment. A 32-bit program gets 400.
      parameters:
        - $ref: "#/components/parameters/moment"
        - $ref: "#/components/parameters/revision"
      responses:
        "200":
          description: The files.
          content:
            application/json:
              schema:
                type: object
                required: [modules, threadLocalBytes, sources, buildFolders]
                properties:
                  modules: {type: array, items: {$ref: "#/components/schemas/LoadedModule"}}
                  threadLocalBytes: {type: integer, description: How far below a thread's pointer the program's own thread-local variables begin.}
                  sources:
                    type: array
                    items:
                      type: object
                      required: [path, sha256]
                      properties: {path: {type: string}, sha256: {type: string}}
                  buildFolders:
                    type: array
                    items: {type: string}
                    description: Where units were compiled. Their relative names begin there.
        "304": {$ref: "#/components/responses/NotModified"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        default: {$ref: "#/components/responses/Failure"}

  /v1/traces/{id}/debugger/files/{sha256}:
    parameters:
      - $ref: "#/components/parameters/id"
      - name: sha256
        in: path
        required: true
        description: As `/debugger/program` gives it.
        schema: {type: string}
    get:
      tags: [Debugger]
      operationId: getDebuggerFile
      summary: Download one of a trace's modules, debug files or source files
      parameters:
        - $ref: "#/components/parameters/revision"
      responses:
        "200":
          description: The file.
          content:
            application/octet-stream: {}
        "304": {$ref: "#/components/responses/NotModified"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        default: {$ref: "#/components/responses/Failure"}

  /v1/traces/{id}/debugger/threads:
    parameters:
      - $ref: "#/components/parameters/id"
    get:
      tags: [Debugger]
      operationId: getDebuggerThreads
      summary: List the threads of a process that are alive at a moment
      parameters:
        - $ref: "#/components/parameters/moment"
        - $ref: "#/components/parameters/revision"
      responses:
        "200":
          description: The process.
          content:
            application/json:
              schema:
                type: object
                required: [moment, pid, tid, index, execTsc, endTid, endIndex, ended, timed, threads]
                properties:
                  moment: {type: string, description: With plain tids and indexes.}
                  pid: {type: integer}
                  tid: {type: integer, description: Of the moment's last point.}
                  index: {type: integer, description: Likewise.}
                  execTsc: {type: string, description: "When the program began, or 0 for a process's first."}
                  endTid: {type: integer, description: "The thread that failed, or else the main one."}
                  endIndex: {type: integer, description: "Its last instruction, which comes after all others."}
                  ended: {type: boolean, description: Every thread stands at its end.}
                  timed: {type: boolean, description: "If false, threads have no order, and each moves alone."}
                  threads:
                    type: array
                    items:
                      type: object
                      required: [tid, name, index]
                      properties:
                        tid: {type: integer}
                        name: {type: [string, "null"]}
                        index: {type: integer, description: "Its next instruction, or else its last."}
        "304": {$ref: "#/components/responses/NotModified"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        default: {$ref: "#/components/responses/Failure"}

  /v1/traces/{id}/debugger/resume:
    parameters:
      - $ref: "#/components/parameters/id"
    get:
      tags: [Debugger]
      operationId: resume
      summary: Find where a process stops next, forwards or backwards
      description: >-
        It stops at the first breakpoint that any thread meets, in their order in time; or where a
        step or the program ends. Nothing is executed or stored.
      parameters:
        - $ref: "#/components/parameters/moment"
        - name: direction
          in: query
          description: In time.
          schema: {type: string, enum: [forward, backward], default: forward}
        - name: breakpoints
          in: query
          description: Up to 4096 run-time addresses, between commas.
          schema: {type: string}
          example: "0x401a2f,0x7f3a1c401130"
        - name: thread
          in: query
          description: The tid that steps. The default is that of the moment's last point.
          schema: {type: integer, format: int64, minimum: 0}
        - name: alone
          in: query
          description: The other threads stay where they are.
          schema: {type: boolean, default: false}
        - name: by
          in: query
          description: >-
            `instruction`, `line` and `over` take one instruction, for a debugger that ends its
            steps itself. If that enters a call or a signal's handler, `over` passes it. `line`
            does too, but enters a call that has source lines, after its stubs. `out` leaves a frame.
          schema: {type: string, enum: [instruction, line, over, out, continue], default: continue}
        - name: until
          in: query
          description: For `continue`, an index of the thread at which it stops at the latest.
          schema: {type: integer, format: int64, minimum: 0}
        - name: range
          in: query
          description: >-
            A start and an end. A step forwards goes on while it is between them, and meets no
            call or return.
          schema: {type: string}
          example: "0x401a2f,0x401a40"
        - name: looping
          in: query
          description: >-
            For `line` and `over`: the debugger's step has been here before. It goes to the last
            time that this instruction runs in this frame before the line is left.
          schema: {type: boolean, default: false}
        - name: wholeLine
          in: query
          description: For `line` and `over` backwards, it goes on to the start of the line that it comes to.
          schema: {type: boolean, default: false}
        - name: up
          in: query
          description: For `out`, how many real frames lie within the one to leave.
          schema: {type: integer, minimum: 0, maximum: 2147483647, default: 0}
        - name: inlined
          in: query
          description: >-
            How deep the debugger's frame is inlined in its real frame. The default is the innermost.
          schema: {type: integer, minimum: 0, maximum: 2147483647}
        - $ref: "#/components/parameters/revision"
      responses:
        "200":
          description: The stop.
          content:
            application/json:
              schema:
                type: object
                required: [reason, moment, tid, index, ended, cutShort]
                properties:
                  reason: {type: string, enum: [step, breakpoint, start, end]}
                  moment: {type: string, description: For the next request.}
                  tid: {type: integer}
                  index: {type: integer}
                  ended: {type: boolean, description: Every thread stands at its end.}
                  cutShort: {type: boolean, description: A call or a loop was not passed because a breakpoint is met in it.}
        "304": {$ref: "#/components/responses/NotModified"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        default: {$ref: "#/components/responses/Failure"}

  /v1/traces/{id}/threads/{tid}/mock-stack:
    parameters:
      - $ref: "#/components/parameters/id"
      - $ref: "#/components/parameters/tid"
    get:
      tags: [Debugger]
      operationId: getMockStack
      summary: Make up a stack from which a debugger unwinds the trace's frames
      description: >-
        Only `rip` and the return addresses are real. The stack and frame pointers are what the
        call frame information needs, and begin with 0xfa4e, as no real address does.
      parameters:
        - name: at
          in: query
          description: An instruction. A negative index counts from the end.
          schema: {type: integer, format: int64, default: -1}
        - name: limit
          in: query
          description: Words are given for so many of the innermost frames.
          schema: {type: integer, minimum: 1, maximum: 1048576, default: 200}
        - $ref: "#/components/parameters/revision"
      responses:
        "200":
          description: The registers and words.
          content:
            application/json:
              schema:
                type: object
                required: [registers, words, end, top]
                properties:
                  registers: {type: object, additionalProperties: {$ref: "#/components/schemas/Address"}}
                  words:
                    type: array
                    description: Of 8 bytes, by address. It has all that lie below `end`, and none lies above `top`.
                    items:
                      type: object
                      required: [address, value]
                      properties:
                        address: {$ref: "#/components/schemas/Address"}
                        value: {$ref: "#/components/schemas/Address"}
                  end: {$ref: "#/components/schemas/Address"}
                  top: {$ref: "#/components/schemas/Address"}
        "304": {$ref: "#/components/responses/NotModified"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        default: {$ref: "#/components/responses/Failure"}

  /v1/traces/{id}/threads/{tid}/code:
    parameters:
      - $ref: "#/components/parameters/id"
      - $ref: "#/components/parameters/tid"
    get:
      tags: [Debugger]
      operationId: getCode
      summary: Read code and constants as a thread saw them
      description: It ends before the first byte that the program could write, or that no module has.
      parameters:
        - name: address
          in: query
          required: true
          description: At run time, in hex with 0x.
          schema: {type: string}
        - name: size
          in: query
          description: The most bytes.
          schema: {type: integer, minimum: 1, maximum: 4096, default: 4096}
        - name: at
          in: query
          description: An instruction. A negative index counts from the end.
          schema: {type: integer, format: int64, default: -1}
        - $ref: "#/components/parameters/revision"
      responses:
        "200":
          description: The bytes.
          content:
            application/json:
              schema:
                type: object
                required: [hex, patched]
                properties:
                  hex: {type: string}
                  patched: {type: boolean, description: Some of the trace's code changed while it ran.}
        "304": {$ref: "#/components/responses/NotModified"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        default: {$ref: "#/components/responses/Failure"}

  /v1/traces/{id}/kernel:
    parameters:
      - $ref: "#/components/parameters/id"
    get:
      tags: [Questions]
      operationId: getKernel
      summary: Describe an ftrace recording or a kernel dump
      responses:
        "200":
          description: The kernel and its ftrace instances.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Kernel"}
        "304": {$ref: "#/components/responses/NotModified"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        default: {$ref: "#/components/responses/Failure"}

  /v1/traces/{id}/kernel/log:
    parameters:
      - $ref: "#/components/parameters/id"
    get:
      tags: [Questions]
      operationId: getKernelLog
      summary: Read a dump's kernel log
      responses:
        "200":
          description: As `dmesg` prints it.
          content:
            text/plain: {}
        "304": {$ref: "#/components/responses/NotModified"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        default: {$ref: "#/components/responses/Failure"}

  /v1/traces/{id}/events:
    parameters:
      - $ref: "#/components/parameters/id"
    get:
      tags: [Questions]
      operationId: listEvents
      summary: Read ftrace events
      description: The events of one instance, from all its CPUs, by time.
      parameters:
        - name: instance
          in: query
          description: Its name. The default is the top one.
          schema: {type: string}
        - name: cpu
          in: query
          description: Only these CPUs, such as `0,2-7`. They need not exist.
          schema: {type: string}
        - name: pid
          in: query
          description: Only these tasks, in the same form.
          schema: {type: string}
        - name: name
          in: query
          description: >
            Only these events, such as `sched_switch,irq:*`. Each is `NAME`, `SYSTEM` or `SYSTEM:NAME`, with
            the shell's wildcards. One that fits none of the trace's formats gets 400.
          schema: {type: string}
        - name: task
          in: query
          description: >
            Only the tasks with these saved names, such as `init,kworker*`. The idle tasks are `<idle>` or
            `swapper`. One that fits no name gets 400.
          schema: {type: string}
        - name: function
          in: query
          description: >
            Only the calls, returns, probes and `trace_printk`s of these functions, such as `schedule,vfs_*`.
            One that fits no symbol gets 400.
          schema: {type: string}
        - name: until
          in: query
          description: Only the events before this `timeNs`.
          schema: {type: string}
        - name: start
          in: query
          description: An index among the events that pass the filters. A negative one counts from the end.
          schema: {type: integer, format: int64, default: 0}
        - name: time
          in: query
          description: In place of `start`, the first event at or after this `timeNs`.
          schema: {type: string}
        - name: position
          in: query
          description: In place of `start`, the first event whose `position` is this or more.
          schema: {type: integer, format: int64, minimum: 0}
        - name: count
          in: query
          description: The most events to return. As JSON, 100 by default and up to 100000; as text, all.
          schema: {type: integer, format: int64, minimum: 0}
        - name: format
          in: query
          description: "`text` streams what the kernel's `trace` file would show."
          schema: {type: string, enum: [json, text], default: json}
        - name: flags
          in: query
          description: >-
            A list that changes the text, such as `sym_offset,nocontext_info`. On by default:
            `context_info`, `graph_print_cpu`, `graph_print_duration`, `graph_print_overhead`. Off:
            `sym_offset`, `sym_addr`, `graph_print_abstime`, `graph_print_proc`,
            `graph_print_overrun`. `no` before a flag turns it off.
          schema: {type: string}
        - $ref: "#/components/parameters/revision"
      responses:
        "200":
          description: A page of events.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/KernelEventPage"}
            text/plain:
              schema: {type: string}
        "304": {$ref: "#/components/responses/NotModified"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        default: {$ref: "#/components/responses/Failure"}

  /v1/traces/{id}/events/call:
    parameters:
      - $ref: "#/components/parameters/id"
    get:
      tags: [Questions]
      operationId: getGraphCall
      summary: Find both ends of a call that function_graph recorded
      parameters:
        - name: instance
          in: query
          description: Its name. The default is the top one.
          schema: {type: string}
        - name: position
          in: query
          required: true
          description: Of the call's entry or exit. Any other event gives 404.
          schema: {type: integer, format: int64, minimum: 0}
        - $ref: "#/components/parameters/revision"
      responses:
        "200":
          description: The positions of its events.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/GraphCall"}
        "304": {$ref: "#/components/responses/NotModified"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        default: {$ref: "#/components/responses/Failure"}

  /v1/traces/{id}/bundle:
    parameters:
      - $ref: "#/components/parameters/id"
    get:
      tags: [Downloads]
      operationId: downloadBundle
      summary: Download a trace as a bundle
      description: |
        The archive is self-contained, and can be uploaded again. For an Intel PT trace, it has
        `trace.json` at its top, in LLDB's schema. For an ftrace recording, it is `/tracing` with
        metadata and symbols. For a kernel dump, it holds `vmcore` as it was uploaded, and
        `vmlinux` if there is one; that takes the scope `admin`. Each carries the trace's name and tags.
        Kept memory comes only with a whole trace, and to the scope `memory`.
      parameters:
        - name: format
          in: query
          description: Of the archive.
          schema: {type: string, enum: [tar, tar.gz, tar.zst, zip], default: tar}
        - name: compact
          in: query
          description: Drops the CPUs and context switches that no listed process used.
          schema: {type: boolean, default: false}
        - name: tid
          in: query
          description: |
            A thread's tid, or `main`. With this, `start` or `count`, only the segments that hold
            that range of one thread are saved, and the trace must be indexed. The bundle's warning
            `part` says at which of the original's instructions it begins.
          schema: {type: string}
        - name: start
          in: query
          description: The first instruction to save, or 0. A negative one counts from the end.
          schema: {type: integer, format: int64}
        - name: count
          in: query
          description: How many instructions to save. Without it, all from `start` on.
          schema: {type: integer, format: int64, minimum: 1}
      responses:
        "200":
          description: The archive.
          headers:
            Content-Disposition:
              description: A file name made of the trace's name and id.
              required: true
              schema: {type: string}
          content:
            application/x-tar: {}
            application/gzip: {}
            application/zstd: {}
            application/zip: {}
        "304": {$ref: "#/components/responses/NotModified"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        default: {$ref: "#/components/responses/Failure"}

  /v1/traces/{id}/tracing:
    parameters:
      - $ref: "#/components/parameters/id"
    get:
      tags: [Downloads]
      operationId: downloadTracing
      summary: Download the kernel's flight recorder
      description: For ftrace recordings and kernel dumps. It has all instances.
      parameters:
        - name: format
          in: query
          description: |
            A tar of a folder shaped like tracefs, or a file for trace-cmd and KernelShark. The
            latter always has metadata and symbols.
          schema: {type: string, enum: [tar, trace.dat], default: tar}
        - name: metadata
          in: query
          description: Adds what is needed to read the pages, and the kernel's log.
          schema: {type: boolean, default: false}
        - name: symbols
          in: query
          description: Adds `kallsyms`.
          schema: {type: boolean, default: false}
      responses:
        "200":
          description: The file.
          headers:
            Content-Disposition:
              description: A file name made of the trace's name and id.
              required: true
              schema: {type: string}
          content:
            application/x-tar: {}
            application/octet-stream: {}
        "304": {$ref: "#/components/responses/NotModified"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        default: {$ref: "#/components/responses/Failure"}

  /v1/traces/{id}/threads/{tid}/raw:
    parameters:
      - $ref: "#/components/parameters/id"
      - $ref: "#/components/parameters/tid"
    get:
      tags: [Downloads]
      operationId: downloadThreadData
      summary: Download a thread's PT bytes
      description: For per-thread traces. In the other modes, the bytes belong to CPUs.
      parameters:
        - $ref: "#/components/parameters/range"
      responses:
        "200": {$ref: "#/components/responses/File"}
        "206": {$ref: "#/components/responses/FilePart"}
        "304": {$ref: "#/components/responses/NotModified"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "404": {$ref: "#/components/responses/NotFound"}
        "416": {$ref: "#/components/responses/BadRange"}
        default: {$ref: "#/components/responses/Failure"}

  /v1/traces/{id}/cpus/{cpu}/raw:
    parameters:
      - $ref: "#/components/parameters/id"
      - name: cpu
        in: path
        required: true
        description: One of the trace's `cpus`.
        schema: {type: integer, minimum: 0}
    get:
      tags: [Downloads]
      operationId: downloadCpuData
      summary: Download a CPU's PT bytes
      parameters:
        - $ref: "#/components/parameters/range"
      responses:
        "200": {$ref: "#/components/responses/File"}
        "206": {$ref: "#/components/responses/FilePart"}
        "304": {$ref: "#/components/responses/NotModified"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "404": {$ref: "#/components/responses/NotFound"}
        "416": {$ref: "#/components/responses/BadRange"}
        default: {$ref: "#/components/responses/Failure"}

  /v1/modules:
    get:
      tags: [Modules]
      operationId: listPostedModules
      summary: List the posted files, newest first
      description: Files that came only in bundles are listed under their traces.
      parameters:
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/cursor"
      responses:
        "200":
          description: One page of files.
          content:
            application/json:
              schema:
                type: object
                required: [modules, nextCursor]
                properties:
                  modules: {type: array, items: {$ref: "#/components/schemas/PostedModule"}}
                  nextCursor: {$ref: "#/components/schemas/Cursor"}
        "400": {$ref: "#/components/responses/BadRequest"}
        default: {$ref: "#/components/responses/Failure"}
    post:
      tags: [Modules]
      operationId: uploadModule
      summary: Store an executable, a library or a separate debug file
      description: >-
        Traces that lacked it are indexed again. To attach a file to a module that has no build
        id, give both `trace` and `systemPath`.
      parameters:
        - name: trace
          in: query
          description: A trace's id.
          schema: {type: string}
        - name: systemPath
          in: query
          description: The `systemPath` of one of that trace's modules.
          schema: {type: string}
      requestBody:
        required: true
        description: An ELF file, whatever its `Content-Type`.
        content:
          application/octet-stream: {}
      responses:
        "201":
          description: The file is on disk.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/StoredModule"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "404": {$ref: "#/components/responses/NotFound"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "415": {$ref: "#/components/responses/Unrecognised"}
        "422": {$ref: "#/components/responses/Invalid"}
        default: {$ref: "#/components/responses/Failure"}

  /v1/modules/missing:
    post:
      tags: [Modules]
      operationId: findMissingModules
      summary: Ask which modules the store lacks
      description: >-
        A bundle may leave out the modules that the store has. The answer reserves nothing: ask
        again after the upload, and post what is missing then.
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/ModuleList"}
      responses:
        "200":
          description: >-
            The ids for which no file with code is stored, or the files that are not the store's
            choice for their id and role; spelled and ordered as they were given.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/ModuleList"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "413": {$ref: "#/components/responses/TooLarge"}
        default: {$ref: "#/components/responses/Failure"}

  /v1/modules/{buildId}:
    parameters:
      - $ref: "#/components/parameters/buildId"
    delete:
      tags: [Modules]
      operationId: deleteModule
      summary: Delete the posted files with this build id
      description: Traces that use them keep them.
      responses:
        "204": {description: Each file is gone or will go with its last trace.}
        "400": {$ref: "#/components/responses/BadRequest"}
        "404": {$ref: "#/components/responses/NotFound"}
        default: {$ref: "#/components/responses/Failure"}

  /buildid/{buildId}/executable:
    parameters:
      - $ref: "#/components/parameters/buildId"
    get:
      tags: [Modules]
      operationId: downloadExecutable
      summary: Download a module's code (debuginfod)
      parameters:
        - $ref: "#/components/parameters/range"
      responses:
        "200": {$ref: "#/components/responses/File"}
        "206": {$ref: "#/components/responses/FilePart"}
        "304": {$ref: "#/components/responses/NotModified"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "404": {$ref: "#/components/responses/NotFound"}
        "416": {$ref: "#/components/responses/BadRange"}
        default: {$ref: "#/components/responses/Failure"}

  /buildid/{buildId}/debuginfo:
    parameters:
      - $ref: "#/components/parameters/buildId"
    get:
      tags: [Modules]
      operationId: downloadDebugInfo
      summary: Download a module's debug information (debuginfod)
      parameters:
        - $ref: "#/components/parameters/range"
      responses:
        "200": {$ref: "#/components/responses/File"}
        "206": {$ref: "#/components/responses/FilePart"}
        "304": {$ref: "#/components/responses/NotModified"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "404": {$ref: "#/components/responses/NotFound"}
        "416": {$ref: "#/components/responses/BadRange"}
        default: {$ref: "#/components/responses/Failure"}

  /v1/host:
    get:
      tags: [Collections]
      operationId: getHost
      summary: Show how this host can record
      responses:
        "200":
          description: The backends, in the order in which `auto` tries them.
          content:
            application/json:
              schema:
                type: object
                required: [allowCollect, backends, cpuInfo]
                properties:
                  allowCollect: {type: boolean, description: "Whether it has `--allow-collect`."}
                  backends:
                    type: array
                    items:
                      type: object
                      required: [name, available, reason]
                      properties:
                        name: {type: string, enum: [intel-pt, translator, emulator]}
                        available: {type: boolean}
                        reason: {type: [string, "null"], description: "Why not, and the remedy."}
                  cpuInfo: {$ref: "#/components/schemas/CpuInfo"}
        "403": {$ref: "#/components/responses/Refused"}
        default: {$ref: "#/components/responses/Failure"}

  /v1/collections:
    post:
      tags: [Collections]
      operationId: startCollection
      summary: Record a command, a process or the kernel
      description: >-
        The reply comes once tracing is armed. The trace is stored when the target ends. With 16
        collections running, 503.
      parameters:
        - $ref: "#/components/parameters/waitForEnd"
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/CollectionRequest"}
      responses:
        "201":
          description: The new collection.
          headers:
            Location: {description: Its path., required: true, schema: {type: string}}
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Collection"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "403": {$ref: "#/components/responses/Forbidden"}
        default: {$ref: "#/components/responses/Failure"}
    get:
      tags: [Collections]
      operationId: listCollections
      summary: List collections, newest first
      description: The daemon remembers the last 256 since it started.
      parameters:
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/cursor"
      responses:
        "200":
          description: One page of collections.
          content:
            application/json:
              schema:
                type: object
                required: [collections, nextCursor]
                properties:
                  collections: {type: array, items: {$ref: "#/components/schemas/Collection"}}
                  nextCursor: {$ref: "#/components/schemas/Cursor"}
        "400": {$ref: "#/components/responses/BadRequest"}
        default: {$ref: "#/components/responses/Failure"}

  /v1/collections/{id}:
    parameters:
      - $ref: "#/components/parameters/collection"
    get:
      tags: [Collections]
      operationId: getCollection
      summary: Show a collection
      parameters:
        - $ref: "#/components/parameters/waitForEnd"
      responses:
        "200": {$ref: "#/components/responses/Collection"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "404": {$ref: "#/components/responses/NotFound"}
        default: {$ref: "#/components/responses/Failure"}
    delete:
      tags: [Collections]
      operationId: deleteCollection
      summary: Kill the command, and forget the collection
      description: What is not stored yet is dropped. Stored traces stay, and an attached process runs on.
      responses:
        "204": {description: The command has ended.}
        "404": {$ref: "#/components/responses/NotFound"}
        default: {$ref: "#/components/responses/Failure"}

  /v1/collections/{id}/threads:
    parameters:
      - $ref: "#/components/parameters/collection"
    post:
      tags: [Collections]
      operationId: addCollectionThread
      summary: Trace one more thread of the process
      description: A thread that is traced already gets 409.
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/ThreadRequest"}
      responses:
        "200": {$ref: "#/components/responses/Collection"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/NotRecording"}
        default: {$ref: "#/components/responses/Failure"}

  /v1/collections/{id}/threads/{tid}/data:
    parameters:
      - $ref: "#/components/parameters/collection"
      - name: tid
        in: path
        required: true
        description: A thread's id, or `main` for the first process's main thread.
        schema: {type: string, pattern: "^([0-9]+|main)$"}
    get:
      tags: [Collections]
      operationId: readCollectionThread
      summary: Read a thread's live buffer
      parameters:
        - $ref: "#/components/parameters/dataKind"
        - $ref: "#/components/parameters/dataOffset"
        - $ref: "#/components/parameters/dataSize"
      responses:
        "200": {$ref: "#/components/responses/LiveData"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/NotRecording"}
        default: {$ref: "#/components/responses/Failure"}

  /v1/collections/{id}/cpus/{cpu}/data:
    parameters:
      - $ref: "#/components/parameters/collection"
      - name: cpu
        in: path
        required: true
        description: A CPU's number.
        schema: {type: integer}
    get:
      tags: [Collections]
      operationId: readCollectionCpu
      summary: Read a CPU's live buffer
      parameters:
        - $ref: "#/components/parameters/dataKind"
        - $ref: "#/components/parameters/dataOffset"
        - $ref: "#/components/parameters/dataSize"
      responses:
        "200": {$ref: "#/components/responses/LiveData"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/NotRecording"}
        default: {$ref: "#/components/responses/Failure"}

  /v1/collections/{id}/snapshot:
    parameters:
      - $ref: "#/components/parameters/collection"
    post:
      tags: [Collections]
      operationId: snapshotCollection
      summary: Store what the buffers hold, and go on recording
      parameters:
        - $ref: "#/components/parameters/wait"
      responses:
        "201": {$ref: "#/components/responses/NewTrace"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/NotRecording"}
        default: {$ref: "#/components/responses/Failure"}

  /v1/collections/{id}/stop:
    parameters:
      - $ref: "#/components/parameters/collection"
    post:
      tags: [Collections]
      operationId: stopCollection
      summary: Stop tracing, and store what the buffers hold
      description: >-
        The target runs on. The reply comes once the trace is stored as `traceId`. Stopping a
        finished collection changes nothing.
      parameters:
        - name: tid
          in: query
          description: Stops this thread alone. The recording goes on, and the trace is `snapshotId`.
          schema: {type: integer, minimum: 1, maximum: 2147483647}
      responses:
        "200": {$ref: "#/components/responses/Collection"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/NotRecording"}
        default: {$ref: "#/components/responses/Failure"}

  /v1/access:
    get:
      tags: [Service]
      operationId: getAccess
      summary: Ask what this request's token allows
      responses:
        "200":
          description: While the daemon has no tokens, there is no name and every scope.
          content:
            application/json:
              schema:
                type: object
                required: [tokenName, scopes, expiresAt]
                properties:
                  tokenName: {type: [string, "null"]}
                  scopes:
                    type: array
                    description: With those that `admin` implies.
                    items: {type: string, enum: [read, write, collect, admin, upload, memory]}
                  expiresAt: {type: [string, "null"], format: date-time}
                examples:
                  - {tokenName: ci, scopes: [upload], expiresAt: null}
        "403": {$ref: "#/components/responses/Refused"}
        default: {$ref: "#/components/responses/Failure"}

  /healthz:
    get:
      tags: [Service]
      operationId: getHealth
      security: []
      summary: Ask whether the daemon runs
      responses:
        "200": {$ref: "#/components/responses/Health"}
        "403": {$ref: "#/components/responses/Refused"}
        default: {$ref: "#/components/responses/Failure"}

  /readyz:
    get:
      tags: [Service]
      operationId: getReadiness
      security: []
      summary: Ask whether the daemon can serve
      description: The reply is 503 unless the catalog, the data folder and a cluster's object store all take writes.
      responses:
        "200": {$ref: "#/components/responses/Health"}
        "403": {$ref: "#/components/responses/Refused"}
        default: {$ref: "#/components/responses/Failure"}

  /metrics:
    get:
      tags: [Service]
      operationId: getMetrics
      summary: Read the daemon's metrics
      responses:
        "200":
          description: Prometheus's text format.
          content:
            text/plain: {}
        "403": {$ref: "#/components/responses/Refused"}
        default: {$ref: "#/components/responses/Failure"}

  /v1/client:
    get:
      tags: [Service]
      operationId: downloadClient
      summary: Download the client, for any x86-64 Linux with glibc
      description: >-
        A tar.gz with the program `tracedepot-client/bin/tracedepot` and its libraries. Any token
        will do. The ETag is the archive's SHA-256. A server that was built without the archive
        answers 404, and says how to make it.
      parameters:
        - $ref: "#/components/parameters/range"
      responses:
        "200": {$ref: "#/components/responses/File"}
        "206": {$ref: "#/components/responses/FilePart"}
        "304": {$ref: "#/components/responses/NotModified"}
        "404": {$ref: "#/components/responses/NotFound"}
        "416": {$ref: "#/components/responses/BadRange"}
        default: {$ref: "#/components/responses/Failure"}

  /openapi.yaml:
    get:
      tags: [Service]
      operationId: getContract
      summary: Download this file
      responses:
        "200":
          description: The contract of the running version.
          content:
            application/yaml: {}
        "304": {$ref: "#/components/responses/NotModified"}
        "403": {$ref: "#/components/responses/Refused"}
        default: {$ref: "#/components/responses/Failure"}

  /openapi.json:
    get:
      tags: [Service]
      operationId: getContractAsJson
      summary: Download this file as JSON
      responses:
        "200":
          description: The contract of the running version.
          content:
            application/json:
              schema: {type: object, additionalProperties: true}
        "304": {$ref: "#/components/responses/NotModified"}
        "403": {$ref: "#/components/responses/Refused"}
        default: {$ref: "#/components/responses/Failure"}

  /:
    get:
      tags: [Service]
      operationId: getDashboard
      security: []
      summary: Open the dashboard
      responses:
        "200":
          description: A page for a browser. It uses only the routes of this file.
          content:
            text/html: {}
        "304": {$ref: "#/components/responses/NotModified"}
        "403": {$ref: "#/components/responses/Refused"}
        default: {$ref: "#/components/responses/Failure"}

  /ui/{path}:
    get:
      tags: [Service]
      operationId: getDashboardFile
      security: []
      summary: Download a file of the dashboard
      parameters:
        - name: path
          in: path
          required: true
          description: It may have slashes. The names change between releases.
          schema: {type: string}
          example: app.js
      responses:
        "200":
          description: The file.
          content:
            text/javascript: {}
            text/css: {}
            image/svg+xml: {}
        "304": {$ref: "#/components/responses/NotModified"}
        "404": {$ref: "#/components/responses/NotFound"}
        default: {$ref: "#/components/responses/Failure"}

components:
  securitySchemes:
    token:
      type: http
      scheme: bearer
      description: >-
        From `tracedepot token create`, and needed once the daemon has one. `/v1/collections` and
        all below it need the scope `collect`. Elsewhere `GET` needs `read` and other methods need
        `write`, unless the operation names a scope. `admin` implies all. Any token may get
        `/v1/access`, `/openapi.yaml` and `/openapi.json`. `upload` is for CI: it may post to
        `/v1/traces`, `/v1/validate`, `/v1/modules`, `/v1/modules/missing` and
        `/v1/baselines/wanted`, and get the record,
        `/threads`, `/modules`, `/stack` and `/lines` of the traces that the same token uploaded.
        Its idempotency keys are its own, and its modules change no other trace.
  parameters:
    id:
      name: id
      in: path
      required: true
      description: A trace's id.
      schema: {type: string}
      example: 5f0c2a91d37be648
    tid:
      name: tid
      in: path
      required: true
      description: >-
        A thread's id, or `main`: the thread that failed, or else the first process's main thread.
      schema: {type: string, pattern: "^([0-9]+|main)$"}
      example: main
    pid:
      name: pid
      in: path
      required: true
      description: A process's id.
      schema: {type: string}
    moment:
      name: moment
      in: query
      description: >-
        `TID:INDEX`: that thread is about to run that instruction, and the others of its process are
        where they were at that time. Further points, after commas, are of threads that have since
        moved alone. A negative index counts from the end.
      schema: {type: string, default: "main:-1"}
      example: "4021:1500"
    buildId:
      name: buildId
      in: path
      required: true
      description: Hex digits in either case, with or without dashes.
      schema: {type: string}
      example: 9b1d3c7a52e04f68a1c5d2e7f3b4906c8d1e2f3a
    wait:
      name: wait
      in: query
      description: >-
        Holds the reply until indexing ends. After an hour, or at a shutdown, the reply comes with
        `indexing` still true.
      schema: {type: boolean, default: false}
    description:
      name: description
      in: query
      description: The path of the recording to use, if the upload holds several. It is a description, a perf.data, a dump, a trace.dat or a tracefs folder, or the folder or inner archive that holds one.
      schema: {type: string}
      example: kernel/trace.json
    limit:
      name: limit
      in: query
      description: The most items on a page.
      schema: {type: integer, minimum: 1, maximum: 100000, default: 1000}
    cursor:
      name: cursor
      in: query
      description: The `nextCursor` of the page before.
      schema: {type: string}
    revision:
      name: revision
      in: query
      description: The revision that your indexes come from. If the trace has another, 409.
      schema: {type: integer, format: int64, minimum: 1}
    range:
      name: Range
      in: header
      description: One range of bytes. Several ranges get the whole file. `If-Range` takes the `ETag`.
      schema: {type: string}
      example: bytes=0-4095
    collection:
      name: id
      in: path
      required: true
      description: A collection's id.
      schema: {type: string}
      example: c41e07b95a2d8f36
    waitForEnd:
      name: wait
      in: query
      description: Holds the reply until the collection has finished or failed, for an hour at most.
      schema: {type: boolean, default: false}
    dataKind:
      name: kind
      in: query
      description: PT packets, or the perf records that go with them.
      schema: {type: string, enum: [ipt, sideband], default: ipt}
    dataOffset:
      name: offset
      in: query
      description: Counts from the oldest byte that the buffer still holds.
      schema: {type: integer, format: int64, minimum: 0, default: 0}
    dataSize:
      name: size
      in: query
      description: The most bytes to return. By default all, or 400 if that is over the maximum.
      schema: {type: integer, minimum: 0, maximum: 268435456}

  requestBodies:
    Bundle:
      required: true
      description: >-
        A tar, tar.gz, tar.xz, tar.zst or zip archive, recognised by content whatever its
        `Content-Type`. Or a form with one archive, or with the bundle's loose files. An archive may
        wrap another, or a compressed recording, beside other files.
        Or a `perf.data` with Intel PT, in the file or pipe format: alone, or with its binaries in
        an archive or a form. One that is cut short, or has no Intel PT, gets 422.
      content:
        application/octet-stream: {}
        multipart/form-data:
          schema:
            type: object
            properties:
              file: {type: array, items: {contentMediaType: application/octet-stream}}

  responses:
    Trace:
      description: The trace.
      content:
        application/json:
          schema: {$ref: "#/components/schemas/Trace"}
    NewTrace:
      description: The stored trace.
      headers:
        Location: {description: The trace's path., required: true, schema: {type: string}}
      content:
        application/json:
          schema: {$ref: "#/components/schemas/Trace"}
    Collection:
      description: The collection.
      content:
        application/json:
          schema: {$ref: "#/components/schemas/Collection"}
    LiveData:
      description: The bytes, oldest first.
      content:
        application/octet-stream: {}
    Health:
      description: All is well.
      content:
        application/json:
          schema:
            type: object
            required: [status, version]
            properties:
              status: {const: ok}
              version: {type: string}
            examples:
              - {status: ok, version: 0.1.0}
    File:
      description: The whole file.
      headers:
        ETag: {description: "The file's SHA-256, in quotes.", required: true, schema: {type: string}}
      content:
        application/octet-stream: {}
    NotModified:
      description: The reply would be the one that `If-None-Match` names.
      headers:
        ETag: {required: true, schema: {type: string}}
    FilePart:
      description: The bytes that `Range` asked for.
      headers:
        Content-Range: {required: true, schema: {type: string}}
      content:
        application/octet-stream: {}
    BadRequest:
      description: A parameter or a member of the body is unknown, repeated or out of range.
      content: &problem
        application/problem+json:
          schema: {$ref: "#/components/schemas/Problem"}
    Refused:
      description: The `Origin` or the `Host` is not allowed, or the token lacks a scope.
      content: *problem
    Forbidden:
      description: The daemon lacks `--allow-collect`, or may not run or trace the target.
      content: *problem
    NotRecording:
      description: The recording is over, or the thread is in the state that was asked for.
      content: *problem
    NotFound:
      description: There is no such trace, collection, thread, CPU or module.
      content: *problem
    Pinned:
      description: The trace is pinned.
      content: *problem
    Conflict:
      description: The trace has no index, or its revision is not the one asked for.
      content: *problem
    TooLarge:
      description: The body, or what it unpacks to, is over a limit.
      content: *problem
    Unrecognised:
      description: The body is in no format that this route reads.
      content: *problem
    BadRange:
      description: The range starts past the end of the file.
      headers:
        Content-Range: {required: true, schema: {type: string}}
      content: *problem
    Invalid:
      description: The body is invalid, damaged or cut short. `errors` lists every fault.
      content: *problem
    Failure:
      description: >-
        Any other failure. 401 means that the token is missing, unknown, revoked or expired, and 403
        that it lacks a scope; both come with `WWW-Authenticate`.
        503 means busy or shutting down: try again after `Retry-After` seconds.
        507 means that the disk is full.
      content: *problem

  schemas:
    Address:
      type: string
      pattern: "^0x(0|[1-9a-f][0-9a-f]{0,15})$"
      examples: ["0x401a2f"]
    Cursor:
      type: [string, "null"]
      description: Pass it as `cursor` for the next page. `null` on the last one.
    Mode:
      type: string
      enum: [per-thread, per-cpu, kernel]
    CpuInfo:
      type: [object, "null"]
      required: [vendor, family, model, stepping]
      properties:
        vendor: {type: string}
        family: {type: integer}
        model: {type: integer}
        stepping: {type: integer}
    Size:
      type: [integer, string]
      description: Bytes, up to 1 TiB. A string may have a unit, in powers of 1024.
      examples: [65536, 4M]
    Warning:
      type: object
      required: [code, detail]
      properties:
        code:
          type: string
          examples: [missing-module, unknown-cpu, no-sync-point, decode-errors]
        detail: {type: string}

    Trace:
      type: object
      description: The counts that come from decoding are `null` until the trace has an index.
      required: [id, name, kind, mode, state, indexing, failure, revision, tags, instructions,
                 errors, unattributedBytes, packetBytes, libiptBytes,
                 threadCount, mainTid, events, sizeBytes, traceBytes, indexBytes,
                 warnings, outcome, firstFailure, exitStatus, signal, failingTid, cpuInfo, cpus,
                 recording, pinned, createdAt, expiresAt]
      properties:
        id: {type: string}
        name: {type: string}
        kind: {type: string, enum: [intel-pt, ftrace, kernel-dump]}
        mode: {$ref: "#/components/schemas/Mode"}
        state:
          type: string
          enum: [indexing, ready, needs-module, failed]
          description: A trace with warnings or decoding errors is still `ready`. A dump that cannot be read without its vmlinux is in `needs-module`.
        indexing:
          type: boolean
          description: An index is being built. A `ready` trace serves its old one meanwhile.
        failure: {type: [string, "null"], description: "Why the last try at indexing failed, or which module is needed."}
        revision:
          type: integer
          minimum: 1
          description: Rises when a new index numbers the instructions differently.
        tags: {type: object, additionalProperties: {type: string}}
        instructions: {type: [integer, "null"], description: In all threads.}
        errors: {type: [integer, "null"], description: "Events of kind `error`, in all threads."}
        unattributedBytes: {type: [integer, "null"], description: PT bytes that belong to no thread.}
        packetBytes: {type: [integer, "null"], description: PT bytes from the first PSB on.}
        libiptBytes:
          type: [integer, "null"]
          description: Those of `packetBytes` that the fast walker left to libipt when indexing.
        threadCount: {type: [integer, "null"]}
        mainTid: {type: [integer, "null"], description: The thread that `main` stands for.}
        events:
          type: [integer, "null"]
          description: Of ftrace or a dump, in all instances. For these the counts above are `null`.
        sizeBytes: {type: integer, description: "The uploaded files that it uses, unpacked."}
        traceBytes: {type: integer, description: The PT data alone.}
        indexBytes: {type: [integer, "null"]}
        warnings: {type: array, items: {$ref: "#/components/schemas/Warning"}}
        outcome: {$ref: "#/components/schemas/Outcome"}
        firstFailure:
          description: Of a run that failed, once it is indexed.
          oneOf: [{$ref: "#/components/schemas/Finding"}, {type: "null"}]
        exitStatus: {type: [integer, "null"]}
        signal: {type: [string, "null"], description: The signal that ended the program.}
        failingTid: {type: [integer, "null"]}
        cpuInfo: {$ref: "#/components/schemas/CpuInfo"}
        cpus: {type: array, items: {type: integer}, description: Empty in per-thread mode.}
        recording:
          type: [object, "null"]
          description: How the trace was made, if its bundle says.
          properties:
            backend: {type: [string, "null"]}
            host: {type: [string, "null"]}
            command: {type: array, items: {type: string}}
            commandCut: {type: boolean, description: "Present if `command` is only the first 8 KiB, and ends with `…`. The bundle has all of it."}
            timedOut: {type: boolean}
            hasMemory: {type: boolean, description: "Present if registers and memory were kept: see `/memory`."}
            scheduleSeed: {type: integer, description: "Present if `record --repeat` varied the threads' schedule. It is what `--seed` takes."}
        pinned: {type: boolean}
        createdAt: {type: string, format: date-time}
        expiresAt:
          type: [string, "null"]
          format: date-time
          description: When the trace is deleted, unless it is `pinned`. It overrides `--retain-for`, but not `--retain-size`.
      examples:
        - id: 5f0c2a91d37be648
          name: ledger test
          kind: intel-pt
          mode: per-thread
          state: ready
          indexing: false
          failure: null
          revision: 1
          tags: {branch: main}
          instructions: 182440
          errors: 0
          unattributedBytes: 0
          packetBytes: 14541
          libiptBytes: 0
          threadCount: 1
          mainTid: 4021
          events: null
          sizeBytes: 2183504
          traceBytes: 20480
          indexBytes: 16384
          warnings: []
          outcome: failed
          firstFailure: {signature: 7c1e04b9a35d, test: refund, kind: check, message: "Assertion `total == 0' failed.",
                         function: test_refund, file: /src/ledger_test.c, line: 41}
          exitStatus: null
          signal: SIGABRT
          failingTid: 4021
          cpuInfo: {vendor: GenuineIntel, family: 6, model: 85, stepping: 4}
          cpus: []
          recording: {backend: null, host: ci-7, command: [./ledger_test], timedOut: false}
          pinned: false
          createdAt: "2025-01-31T09:30:00.125Z"
          expiresAt: null

    Outcome:
      type: string
      enum: [passed, failed, unknown]
      description: >-
        A run failed if it ended by a signal, a time limit or a status other than 0. It passed if it
        exited with 0 and was not interrupted.
    Signature:
      type: string
      pattern: "^[0-9a-f]{12}$"
      description: Equal for one failure in any run or build, however its lines have moved.
      examples: [7c1e04b9a35d]
    Finding:
      type: object
      description: A failure as one run shows it, without baselines. Texts are cut at 512 bytes.
      required: [signature, test, kind, message, function, file, line]
      properties: &finding
        signature: {$ref: "#/components/schemas/Signature"}
        test: {type: [string, "null"]}
        kind:
          type: string
          enum: [check, crash, exception, panic, sanitizer, hang, exit, unknown, unrecorded]
          description: >-
            `unknown` if no failure was found in a run that failed. `unrecorded` for a group of
            passing runs with the tag `flaky`.
        message: {type: [string, "null"]}
        function: {type: [string, "null"]}
        file: {type: [string, "null"]}
        line: {type: [integer, "null"]}
    FailureGroup:
      type: object
      description: The test, the message and the place are those of the last run.
      required: [signature, test, kind, message, function, file, line, count, firstSeen, lastSeen, flaky,
                 traces, commits, commitCount, branches, branchCount, first, last, lastPass, history]
      properties:
        <<: *finding
        count: {type: integer, description: Of traces.}
        firstSeen: {type: string, format: date-time}
        lastSeen: {type: string, format: date-time}
        flaky:
          type: boolean
          description: A run with the same name and command passed on a commit on which this failed, or has the tag `flaky`.
        traces: {type: array, items: {type: string}, description: "The ids of the last 10, newest first. `/v1/traces?signature=` lists all."}
        commits: {type: array, items: {type: string}, description: "The last 10 values of the tag `commit`, newest first."}
        commitCount: {type: integer}
        branches: {type: array, items: {type: string}, description: Likewise for the tag `branch`.}
        branchCount: {type: integer}
        first: {$ref: "#/components/schemas/GroupRun"}
        last: {$ref: "#/components/schemas/GroupRun"}
        lastPass:
          description: The newest passing run with the name and command of one of the group's.
          oneOf: [{$ref: "#/components/schemas/GroupRun"}, {type: "null"}]
        history:
          type: object
          description: Counts for each of the last 30 days in UTC, with today's last.
          required: [from, failed, passed]
          properties:
            from: {type: string, format: date-time, description: The start of the first day.}
            failed: {type: array, items: {type: integer}, description: The group's traces.}
            passed: {type: array, items: {type: integer}, description: Stored passing runs with their name and command.}
    GroupRun:
      type: object
      required: [id, name, createdAt, commit, branch]
      properties:
        id: {type: string}
        name: {type: string}
        createdAt: {type: string, format: date-time}
        commit: {type: [string, "null"]}
        branch: {type: [string, "null"]}

    TracePatch:
      type: object
      description: What is left out stays as it is. Names and tags hold no control characters.
      additionalProperties: false
      properties:
        name: {type: string, description: Up to 512 bytes.}
        tags:
          type: [object, "null"]
          description: >-
            Sets each tag, or removes one whose value is `null`. `null` itself removes all. A trace
            has up to 100, with keys of up to 128 bytes and values of up to 1024.
          additionalProperties: {type: [string, "null"]}
        pinned:
          type: boolean
          description: After an unpin, no rule deletes the trace for `--retain-grace`.
        expiresAt:
          type: [string, "null"]
          format: date-time
          description: A time to come. After a change, no rule deletes the trace for `--retain-grace`.
      examples:
        - {name: flaky on Tuesdays, tags: {bug: "1234", job: null}, pinned: true}

    Thread:
      type: object
      required: [pid, tid, name, instructions, errors, main]
      properties:
        pid: {type: integer}
        tid: {type: integer}
        name: {type: [string, "null"]}
        instructions: {type: integer}
        errors: {type: integer}
        main: {type: boolean, description: The tid `main` stands for this thread.}
      examples:
        - {pid: 4021, tid: 4021, name: null, instructions: 182440, errors: 0, main: true}

    Module:
      type: object
      required: [name, systemPath, buildId, loadAddress, own, present, hasDebugInfo]
      properties:
        name: {type: string, description: The base name.}
        systemPath: {type: string, description: The path on the traced machine.}
        buildId: {type: [string, "null"]}
        loadAddress:
          description: In the first process that maps it.
          oneOf: [{$ref: "#/components/schemas/Address"}, {type: "null"}]
        own: {$ref: "#/components/schemas/Own"}
        present: {type: boolean, description: The store has its code.}
        hasDebugInfo: {type: boolean}
      examples:
        - name: libledger.so
          systemPath: /opt/app/libledger.so
          buildId: 9b1d3c7a52e04f68a1c5d2e7f3b4906c8d1e2f3a
          loadAddress: "0x7f3a1c400000"
          own: true
          present: true
          hasDebugInfo: true

    LoadedModule:
      type: object
      required: [systemPath, role, sha256, bias, entry, dynamic, debugFiles, splitFiles]
      properties:
        systemPath: {type: string}
        role: {type: string, enum: [program, loader, library]}
        sha256: {type: string}
        bias: {$ref: "#/components/schemas/Address", description: "A run-time address, less the file's own."}
        entry: {$ref: "#/components/schemas/Address"}
        dynamic: {$ref: "#/components/schemas/Address", description: Of its dynamic section; `bias` without one.}
        debugFiles:
          type: array
          description: Its separate debug file, and the file that dwz made.
          items:
            type: object
            required: [buildId, sha256]
            properties: {buildId: {type: [string, "null"]}, sha256: {type: string}}
        splitFiles:
          type: array
          description: The .dwo files that it names. One without a name is a .dwp package.
          items:
            type: object
            required: [name, sha256]
            properties: {name: {type: [string, "null"]}, sha256: {type: string}}

    StoredModule:
      type: object
      required: [buildId, hasGnuBuildId, hasCode, hasDebugInfo, sha256, sizeBytes, reindexedTraces]
      properties:
        buildId: {type: string, description: "Without a GNU build id, the CRC that LLDB uses."}
        hasGnuBuildId: {type: boolean}
        hasCode: {type: boolean}
        hasDebugInfo: {type: boolean}
        sha256: {type: string}
        sizeBytes: {type: integer}
        reindexedTraces: {type: integer, description: How many traces are now queued for indexing.}

    PostedModule:
      type: object
      required: [buildId, hasCode, hasDebugInfo, sha256, sizeBytes, postedAt, inUse]
      properties:
        buildId: {type: string}
        hasCode: {type: boolean}
        hasDebugInfo: {type: boolean}
        sha256: {type: string}
        sizeBytes: {type: integer}
        postedAt: {type: string, format: date-time}
        inUse: {type: boolean, description: Whether a trace uses it.}

    ModuleList:
      type: object
      description: Either `buildIds` or `files`.
      minProperties: 1
      maxProperties: 1
      properties:
        files:
          type: array
          maxItems: 10000
          items:
            type: object
            required: [buildId, sha256, role]
            properties:
              buildId: {type: string}
              sha256: {type: string}
              role: {type: string, enum: [executable, debuginfo]}
        buildIds: {type: array, maxItems: 10000, items: {type: string}}
      examples:
        - buildIds: [9b1d3c7a52e04f68a1c5d2e7f3b4906c8d1e2f3a]

    InstructionPage:
      type: object
      required: [total, start, next, instructions, events]
      properties:
        total: {type: integer, description: The instructions in the whole thread.}
        start: {type: integer, description: The index at which this page starts.}
        next: {type: [integer, "null"], description: "The next page's `start`, or `null` at the end."}
        instructions: {type: array, items: {$ref: "#/components/schemas/Instruction"}}
        events: {type: array, items: {$ref: "#/components/schemas/Event"}}
      examples:
        - total: 182440
          start: 1200
          next: 1201
          instructions:
            - {index: 1200, address: "0x7f3a1c401139", module: libledger.so, function: ledger_add,
               offset: 9, file: /src/ledger.c, line: 16, text: "cmp %esi, %eax", kind: other,
               tsc: null, timeNs: null, cpu: null}
          events: []

    Instruction:
      type: object
      description: It has every member but `entry`, unless `fields` picks some.
      properties:
        index: {type: integer, description: 0 for the thread's first decoded instruction.}
        address: {$ref: "#/components/schemas/Address"}
        module: {type: [string, "null"], description: A base name.}
        function:
          type: [string, "null"]
          description: >-
            The function that it was compiled into: demangled, without parameters. A PLT stub is
            `NAME@plt`.
        offset: {type: [integer, "null"], description: Bytes from the start of the function.}
        entry:
          $ref: "#/components/schemas/Address"
          description: Of the function, in the module's file.
        file: {type: [string, "null"], description: Of the innermost inlined position.}
        line: {type: [integer, "null"]}
        text: {type: [string, "null"], description: The disassembly.}
        kind:
          type: string
          enum: [other, call, return, jump, conditional-jump, far-call, far-return, far-jump, ptwrite]
        tsc: {type: [string, "null"], pattern: "^[0-9]+$"}
        timeNs: {type: [string, "null"], pattern: "^[0-9]+$"}
        cpu: {type: [integer, "null"]}

    Event:
      type: object
      description: Something that happened between two instructions. It takes no index.
      required: [before, kind, detail]
      properties:
        before: {type: integer, description: The index of the instruction that follows it.}
        kind:
          type: string
          examples: [error, disabled, enabled, interrupt, overflow]
        detail: {type: [string, "null"]}
        cause: {type: string, description: "For an error, a short name for what went wrong."}
        offset: {type: [integer, "null"], description: "For an error, its place in the PT bytes."}
        bytes: {type: [integer, "null"], description: "For an error, the PT bytes that were lost."}

    CollectionRequest:
      type: object
      description: Give exactly one of `command`, `pid` and `kernel`. `null` counts as not given.
      additionalProperties: false
      properties:
        command:
          type: array
          items: {type: string}
          minItems: 1
          maxItems: 4096
          description: The program and its arguments, up to 128 KiB. No shell reads them.
        directory: {type: string, description: "Where the command runs. By default, the daemon's."}
        source: {type: boolean, default: true, description: Keep the source files of own code.}
        sourceRoot: {type: string, description: "They come from below it. By default, the enclosing checkout."}
        own:
          type: array
          minItems: 1
          maxItems: 256
          items: {type: string}
          description: Patterns of the paths of source files and modules that count as own code.
        notOwn: {type: array, minItems: 1, maxItems: 256, items: {type: string}, description: And of those that do not.}
        pid: {type: integer, minimum: 1}
        tids:
          type: array
          minItems: 1
          maxItems: 4096
          description: Threads of `pid`. By default all, and those that it creates later.
          items:
            oneOf: [{type: integer, minimum: 1}, {$ref: "#/components/schemas/ThreadRequest"}]
        kernel: {type: boolean}
        backend:
          type: string
          enum: [auto, intel-pt, translator, emulator]
          default: auto
          description: >-
            `auto` takes Intel PT where it works, and else the translator or, for a 32-bit program,
            the emulator. Without a `bufferSize`, Intel PT and the translator keep a command's whole run,
            up to the `totalSizeLimit` or 8 GiB. Intel PT traces a command per CPU unless `tsc` is false.
        bufferSize: {$ref: "#/components/schemas/Size"}
        totalSizeLimit: {$ref: "#/components/schemas/Size"}
        perCpu: {type: boolean, default: false}
        tsc: {type: boolean, default: true}
        output: {type: boolean, default: true, description: Whether to keep what the command writes.}
        psbPeriod: {$ref: "#/components/schemas/Size"}
        timeout:
          type: [number, string]
          description: >-
            Seconds, or a time with a unit, up to 365 days. Then a command is killed, and the trace
            is stored.
        name: {type: string, description: Of each trace that is stored.}
        tags: {type: object, additionalProperties: {type: string}}
      examples:
        - {command: [/srv/ledger_test, "5000"], bufferSize: 4M, timeout: 10m, tags: {job: "7"}}
        - {pid: 4021, tids: [4021, {tid: 4022, bufferSize: 65536}]}
    ThreadRequest:
      type: object
      required: [tid]
      additionalProperties: false
      properties:
        tid: {type: integer, minimum: 1}
        bufferSize: {$ref: "#/components/schemas/Size"}
      examples:
        - {tid: 4022, bufferSize: "16M"}
    Collection:
      type: object
      required: [id, host, state, failure, config, backendReason, threads, cpus, exitStatus, signal,
                 timedOut, traceId, snapshotId, createdAt]
      properties:
        id: {type: string}
        host:
          type: string
          description: The host that runs it. In a cluster, only the daemon there knows it.
        state:
          type: string
          enum: [recording, finished, failed]
          description: It is `finished` once its trace is on disk.
        failure:
          type: [string, "null"]
          description: Why it failed or, while `recording`, why its trace is not stored yet.
        config:
          type: object
          description: What is in force, after defaults and rounding.
          properties:
            command: {type: [array, "null"], items: {type: string}}
            directory: {type: [string, "null"]}
            pid: {type: [integer, "null"]}
            tids: {type: [array, "null"], items: {type: integer}}
            kernel: {type: boolean}
            backend: {type: string, enum: [intel-pt, translator, emulator]}
            bufferSize: {type: integer, description: The total limit if the whole run is kept.}
            totalSizeLimit: {type: [integer, "null"]}
            perCpu: {type: boolean}
            tsc: {type: boolean}
            psbPeriod: {type: [integer, "null"]}
            timeout: {type: [number, "null"], description: In seconds.}
            name: {type: [string, "null"]}
            tags: {type: object, additionalProperties: {type: string}}
        backendReason: {type: string, description: Why this backend was chosen.}
        threads:
          type: array
          items:
            type: object
            properties:
              tid: {type: integer}
              pid: {type: integer}
              name: {type: [string, "null"]}
              tracing: {type: boolean}
              bufferSize: {type: integer}
              iptBytes: {type: integer, description: What its buffer holds.}
              sidebandBytes: {type: integer}
        cpus:
          type: array
          description: Empty in per-thread mode.
          items:
            type: object
            properties:
              id: {type: integer}
              tracing: {type: boolean}
              bufferSize: {type: integer}
              iptBytes: {type: integer}
              sidebandBytes: {type: integer}
        exitStatus: {type: [integer, "null"], description: Of a command that has exited.}
        signal: {type: [string, "null"], description: The signal that ended a command.}
        timedOut: {type: boolean}
        traceId:
          type: [string, "null"]
          description: The trace stored at the end. A failed collection may have one too.
        snapshotId: {type: [string, "null"], description: The trace of the newest snapshot.}
        createdAt: {type: string, format: date-time}
      examples:
        - id: "2cfedefbc40dc68b"
          host: ci-7
          state: finished
          failure: null
          config: {command: [/srv/ledger_test], directory: null, pid: null, tids: null,
                   kernel: false, backend: emulator, bufferSize: 2097152, totalSizeLimit: null,
                   perCpu: false, tsc: true, psbPeriod: 4096, timeout: null, name: null, tags: {}}
          backendReason: it was asked for
          threads:
            - {tid: 4021, pid: 4021, name: ledger_test, tracing: false, bufferSize: 2097152,
               iptBytes: 5964, sidebandBytes: 0}
          cpus: []
          exitStatus: 0
          signal: null
          timedOut: false
          traceId: c42203a2efd449e1
          snapshotId: null
          createdAt: "2025-01-31T09:30:00.125Z"
    Calls:
      type: object
      required: [total, next, nextCursor, times, calls]
      properties:
        total: {type: integer, description: The thread's instructions.}
        next:
          type: [integer, "null"]
          description: Every call that starts in the range before this index has been listed.
        nextCursor: {type: [string, "null"]}
        times: {type: string, enum: [exact, estimated, none]}
        calls:
          type: array
          items:
            type: object
            required: [function, module, moduleAddress, own, depth, start, instructions, entered, timeNs, durationNs]
            properties:
              function: {type: [string, "null"]}
              module: {type: string}
              moduleAddress: {type: string, description: The function's entry in its file.}
              own: {$ref: "#/components/schemas/Own"}
              depth: {type: integer, description: 0 for the outermost known frame.}
              start: {type: integer, description: The callee's first instruction.}
              instructions: {type: integer, description: With those of its callees.}
              entered: {type: boolean, description: False if the trace does not show its entry.}
              timeNs: {type: [string, "null"]}
              durationNs: {type: [string, "null"]}
      examples:
        - total: 101293
          next: null
          nextCursor: null
          times: exact
          calls:
            - {function: _start, module: calendar_test, moduleAddress: "0x1090", own: false, depth: 0,
               start: 82316, instructions: 18977, entered: true, timeNs: "6132951216917",
               durationNs: "126829242"}
            - {function: __libc_start_main, module: libc.so.6, moduleAddress: "0x27280", own: false, depth: 1,
               start: 82327, instructions: 18966, entered: true, timeNs: "6132951216917",
               durationNs: "126829242"}

    Activity:
      type: object
      required: [start, slice, sampled, depths]
      properties:
        start: {type: integer}
        slice: {type: integer}
        sampled: {type: boolean, description: "Only the stacks that the index keeps count, so a peak may be missed, and the first depths are 0."}
        depths:
          type: array
          description: The most frames in each slice, without inlined ones. It ends with the thread.
          items: {type: integer}
      examples:
        - {start: 0, slice: 25324, sampled: false, depths: [9, 11, 11, 14]}

    CallPaths:
      type: object
      required: [instructions, omitted, caveat, paths]
      properties:
        instructions: {type: integer, description: "Of all paths, whatever `under` and `limit` leave out."}
        omitted: {type: integer, description: How many paths `limit` left out.}
        caveat: {$ref: "#/components/schemas/Caveat"}
        paths:
          type: array
          items:
            type: object
            required: [id, parent, depth, function, module, offset, own, selfInstructions, totalInstructions]
            properties:
              id: {type: integer, description: "It holds for one `revision`, `tid` and `module`."}
              parent: {type: [integer, "null"]}
              depth: {type: integer}
              function: {type: [string, "null"], description: Null without a symbol.}
              module: {type: [string, "null"], description: "Null for `[truncated]`, which stands for unknown callers."}
              offset: {type: string, description: The function's entry in its file.}
              own: {$ref: "#/components/schemas/Own"}
              selfInstructions: {type: integer}
              totalInstructions: {type: integer}
      examples:
        - instructions: 101293
          omitted: 412
          caveat: null
          paths:
            - {id: 0, parent: null, depth: 0, function: _start, module: ld-linux-x86-64.so.2,
               offset: "0x1ab20", own: false, selfInstructions: 14, totalInstructions: 82316}

    Timeline:
      type: object
      required: [traceEvents, displayTimeUnit, otherData]
      properties:
        traceEvents:
          type: array
          items: {type: object, additionalProperties: true}
        displayTimeUnit: {type: string}
        otherData:
          type: object
          required: [axis, originNs]
          properties:
            axis: {type: string, enum: [time, instructions]}
            originNs: {type: string, description: The `timeNs` at which `ts` is 0.}
            caveat: {type: string, description: Only if the trace lacks part of its run.}

    Own:
      type: boolean
      description: >-
        Whether it is the user's own code, and not the system's, a run-time's or a test framework's.

    Caveat:
      type: [string, "null"]
      description: >-
        A sentence for people, if the trace lacks part of its run. What is absent from the answer is
        then only not in what was kept, and may still have run.

    Profile:
      type: object
      required: [instructions, caveat, functions, nextCursor]
      properties:
        caveat: {$ref: "#/components/schemas/Caveat"}
        instructions: {type: integer, description: The sum of `selfInstructions` over all pages.}
        functions:
          type: array
          items:
            type: object
            required: [function, module, offset, file, line, own, tid, calls, selfInstructions, totalInstructions]
            properties:
              function: {type: [string, "null"], description: Null without a symbol.}
              module: {type: string}
              offset:
                type: string
                pattern: "^0x[0-9a-f]+$"
                description: Of the function's entry, as an address in the module's file.
              file: {type: [string, "null"], description: Of the function's entry.}
              line: {type: [integer, "null"]}
              own: {$ref: "#/components/schemas/Own"}
              tid: {type: integer, description: The thread with most of its `selfInstructions`.}
              calls: {type: integer, description: "Entries, by tail calls and signals too."}
              selfInstructions: {type: integer}
              totalInstructions:
                type: integer
                description: With what it called. Recursion counts once.
        nextCursor: {type: [string, "null"]}
      examples:
        - instructions: 101293
          caveat: null
          functions:
            - {function: _dl_relocate_object, module: ld-linux-x86-64.so.2, offset: "0xdc20",
               file: null, line: null, own: false, tid: 4711, calls: 3,
               selfInstructions: 22736, totalInstructions: 59592}
            - {function: do_lookup_x, module: ld-linux-x86-64.so.2, offset: "0x8d60", calls: 84,
               file: null, line: null, own: false, tid: 4711,
               selfInstructions: 17658, totalInstructions: 25683}
          nextCursor: "2"

    SourceStaleness:
      type: [string, "null"]
      enum: [newer, differs, null]
      description: The file was written after the build, or lacks the checksum that DWARF gives.

    SourceFile:
      type: object
      required: [file, stale, caveat, lines, utf8]
      properties:
        file: {type: string, description: As the debug information names it.}
        stale: {$ref: "#/components/schemas/SourceStaleness"}
        caveat: {type: [string, "null"], description: What the counts lack of the run.}
        lines:
          type: array
          description: From line 1, as the compiler numbered them.
          items:
            type: object
            required: [text, count]
            properties:
              text: {type: string, description: Without its line end or a BOM.}
              count:
                type: [integer, "null"]
                description: How often it ran, as in `/coverage`. Null if that knows no code of it.
              changed:
                type: boolean
                description: Its code is new or changed since the trace `against`. Absent unless that kept the file too.
        utf8: {type: boolean, description: "If false, U+FFFD stands for each NUL and byte that is not UTF-8."}
      examples:
        - file: /src/ledger.c
          stale: null
          caveat: null
          lines: [{text: "// Adds one.", count: null}, {text: "int next(int n) { return n + 1; }", count: 3}]
          utf8: true

    SourceFiles:
      type: object
      required: [root, files, nextCursor]
      properties:
        root: {type: [string, "null"], description: The project's root on the traced host.}
        files:
          type: array
          items:
            type: object
            required: [file, stale]
            properties:
              file: {type: string}
              stale: {$ref: "#/components/schemas/SourceStaleness"}
        nextCursor: {$ref: "#/components/schemas/Cursor"}
      examples:
        - {root: /src, files: [{file: /src/ledger.c, stale: null}], nextCursor: null}

    Matches:
      type: object
      required: [matches, next, inlined, ongoing, hint, caveat]
      properties:
        caveat: {$ref: "#/components/schemas/Caveat"}
        matches:
          type: array
          items:
            type: object
            required: [index]
            properties:
              index: {type: integer, format: int64}
        next:
          description: The `from` of the next page, or null if the search reached the end.
          type: [integer, "null"]
          format: int64
        inlined:
          description: The function ran only as inlined copies.
          type: boolean
        ongoing:
          description: The parameter `ongoing` took effect, so the matches are not entries.
          type: boolean
        hint:
          description: If the trace holds no run of what was asked for, says so, and what may have been meant. Without `from`, it also says if this thread has no match and there are others to try.
          type: [string, "null"]
      examples:
        - {matches: [{index: 84088}], next: null, inlined: true, ongoing: false, hint: null, caveat: null}

    Step:
      type: object
      required: [index, complete, lineless, caveat]
      properties:
        caveat:
          $ref: "#/components/schemas/Caveat"
          description: Only where `index` is null, if the thread may have run on beyond what was kept.
        index:
          description: Null if the thread ends first.
          type: [integer, "null"]
          format: int64
        complete:
          description: False if the step gave up at `index`, because it had read too much.
          type: boolean
        lineless:
          description: A step by `line` or `own-line` met no such line before it gave up or left the thread.
          type: boolean
      examples:
        - {index: 84101, complete: true, lineless: false, caveat: null}

    DiffPair:
      type: object
      description: Two threads or goroutines that were compared.
      required: [tid, againstTid, goroutine, againstGoroutine, stopped, unpairedCalls]
      properties:
        tid: {type: integer, description: "The thread of this trace, or the one on which the goroutine began."}
        againstTid: {type: integer, description: That of the other trace.}
        goroutine: {type: [integer, "null"], description: Its id in the layer of goroutines.}
        againstGoroutine: {type: [integer, "null"]}
        stopped: {$ref: "#/components/schemas/DiffStop"}
        unpairedCalls: {type: integer, description: "Callbacks, signal handlers and calls by edited lines that only one run had."}

    DiffStop:
      type: object
      description: Why and where a comparison stopped.
      required: [reason, tid, againstTid, index, againstIndex, certain]
      properties:
        reason: {type: string, enum: [both-ended, ended-here, ended-there, gap, unaligned, no-code, limit, too-long]}
        tid: {type: integer}
        againstTid: {type: integer}
        index: {type: integer}
        againstIndex: {type: integer}
        certain: {type: boolean, description: False after a gap or an unknown start.}

    Diff:
      type: object
      description: The members that a `DiffPair` has too are those of the first pair.
      required: [tid, againstTid, goroutine, againstGoroutine, comparedBy, stopped, unpairedCalls, pairs, unpairedHere, unpairedThere,
                 divergences, onlyHere, onlyHereTotal, onlyThere, onlyThereTotal, caveat, againstCaveat]
      properties:
        tid: {type: integer}
        againstTid: {type: integer}
        goroutine: {type: [integer, "null"]}
        againstGoroutine: {type: [integer, "null"]}
        comparedBy:
          type: [string, "null"]
          enum: [address, line, function, null]
          description: The least exact way that any module needed, or `null` if none ran.
        stopped: {$ref: "#/components/schemas/DiffStop"}
        unpairedCalls: {type: integer}
        pairs: {type: array, items: {$ref: "#/components/schemas/DiffPair"}, description: The one that failed comes first.}
        unpairedHere: {type: integer, description: "Threads or goroutines that ran compared code, and have no counterpart."}
        unpairedThere: {type: integer}
        divergences: {type: array, items: {$ref: "#/components/schemas/Divergence"}}
        onlyHere: {type: array, items: {$ref: "#/components/schemas/DiffLine"}, description: "Of all threads, by file and line."}
        onlyHereTotal: {type: integer}
        onlyThere: {type: array, items: {$ref: "#/components/schemas/DiffLine"}}
        onlyThereTotal: {type: integer}
        caveat:
          $ref: "#/components/schemas/Caveat"
          description: Of this trace. Unless it is null, the lines in `onlyThere` may have run here too.
        againstCaveat:
          $ref: "#/components/schemas/Caveat"
          description: The same for the other trace, and `onlyHere`.
      examples:
        - tid: 4102
          againstTid: 3987
          caveat: null
          againstCaveat: null
          comparedBy: address
          goroutine: null
          againstGoroutine: null
          stopped: {reason: limit, tid: 4102, againstTid: 3987, index: 86066, againstIndex: 86071, certain: true}
          unpairedCalls: 0
          pairs:
            - {tid: 4102, againstTid: 3987, goroutine: null, againstGoroutine: null, unpairedCalls: 0,
               stopped: {reason: limit, tid: 4102, againstTid: 3987, index: 86066, againstIndex: 86071, certain: true}}
          unpairedHere: 0
          unpairedThere: 0
          divergences:
            - pair: 0
              tid: 4102
              againstTid: 3987
              count: 1
              doubt: null
              frame: 0
              index: 84100
              againstIndex: 84100
              module: calendar_test
              function: make_calendar
              file: /src/calendar_test.c
              line: 23
              certain: true
              depth: 7
              stack:
                - {function: is_leap_year, module: calendar_test, address: "0x4000001209",
                   moduleAddress: "0x1209", file: /src/calendar_test.c, line: 23, own: true, inlined: true,
                   handler: false, enteredAt: 84067, leftAt: 84124}
                - {function: make_calendar, module: calendar_test, address: "0x4000001209",
                   moduleAddress: "0x1209", file: /src/calendar_test.c, line: 31, own: true, inlined: false,
                   handler: false, enteredAt: 84067, leftAt: 84124}
              againstPlace:
                {function: is_leap_year, module: calendar_test, address: "0x4000001209",
                 moduleAddress: "0x1209", file: /src/calendar_test.c, line: 23, own: true, inlined: true,
                 handler: false, enteredAt: 84067, leftAt: 84124}
          onlyHere:
            - {module: calendar_test, function: make_calendar, file: /src/calendar_test.c, line: 24, own: true}
          onlyHereTotal: 1
          onlyThere:
            - {module: calendar_test, function: make_calendar, file: /src/calendar_test.c, line: 25, own: true}
          onlyThereTotal: 6

    Divergence:
      type: object
      required: [pair, tid, againstTid, index, againstIndex, count, module, function, file, line, certain, doubt, frame, depth, stack,
                 againstPlace]
      properties:
        pair: {type: integer, description: Its place in `pairs`.}
        tid: {type: integer}
        againstTid: {type: integer}
        count: {type: integer, description: How often the pair parted at this branch.}
        index: {type: integer, description: "The branch, the first time."}
        againstIndex: {type: integer, description: The same branch in the other trace.}
        module: {type: string}
        function: {type: [string, "null"]}
        file: {type: [string, "null"]}
        line: {type: [integer, "null"]}
        certain: {type: boolean, description: Whether `doubt` is null.}
        doubt:
          type: [string, "null"]
          enum: [round, optimiser, null]
          description: The runs may be in different rounds of a loop, or the builds order the function's branches differently.
        frame: {type: integer, description: "The place in `stack` of `file` and `line`: the innermost frame that is compared."}
        depth: {type: integer, description: All the frames.}
        stack: {type: array, items: {$ref: "#/components/schemas/Frame"}, description: The innermost 64.}
        againstPlace: {$ref: "#/components/schemas/Frame", description: "In the other trace, the innermost frame that is compared."}

    DiffLine:
      type: object
      required: [module, function, file, line, own]
      properties:
        own: {$ref: "#/components/schemas/Own"}
        module: {type: string}
        function: {type: [string, "null"]}
        file: {type: [string, "null"]}
        line: {type: integer}

    Layers:
      type: object
      required: [layers]
      properties:
        layers:
          type: array
          items:
            type: object
            required: [name, available, reason]
            properties:
              name: {type: string}
              available: {type: boolean}
              reason: {type: [string, "null"], description: Why it is unavailable.}
    LayerPage:
      type: object
      required: [threads, missing, nextCursor]
      properties:
        threads: {type: array, items: {$ref: "#/components/schemas/LayerRow"}}
        missing:
          type: array
          description: Why rows may be absent.
          items:
            type: object
            required: [pid, reason]
            properties:
              pid: {type: [integer, "null"], description: "The process concerned, if just one is."}
              reason: {type: string}
        nextCursor: {$ref: "#/components/schemas/Cursor"}
    LayerRow:
      type: object
      required: [id, name, state, pid, "on", frames, missing]
      properties:
        id: {type: [integer, "null"]}
        name: {type: [string, "null"]}
        state:
          type: [string, "null"]
          description: >-
            Of a CPU: crashed, running, idle or offline. Of a task or a process: its letter in /proc.
            Of a goroutine: Go's word, such as running, syscall or waiting. In a PT trace it is
            running, runnable, waiting, dead or unknown.
        pid: {type: [integer, "null"], description: The process that it belongs to or was running.}
        "on":
          type: [object, "null"]
          description: The row of a lower layer that it rests on.
          required: [layer, id]
          properties:
            layer: {type: string}
            id: {type: integer}
        frames:
          type: array
          description: Innermost first.
          items:
            anyOf: [{$ref: "#/components/schemas/LayerFrame"}, {$ref: "#/components/schemas/Frame"}]
        missing:
          type: object
          description: For each member that is null or cut short, the reason.
          additionalProperties: {type: string}
        task:
          type: [object, "null"]
          description: Of a CPU. The task that it was running.
          properties:
            id: {type: integer}
            name: {type: string}
        registers:
          type: [object, "null"]
          description: Of a CPU.
          additionalProperties: {$ref: "#/components/schemas/Address"}
        cpu: {type: integer, description: Of a task. Where it last ran.}
        running: {type: boolean, description: "Of a task, whether it was on its CPU. Of a process, whether any of its tasks was."}
        kernelThread: {type: boolean, description: Of a task.}
        address: {$ref: "#/components/schemas/Address", description: Of a task's task_struct.}
        parent: {type: [integer, "null"], description: Of a task or a process. The parent's pid.}
        threads: {type: array, items: {type: integer}, description: Of a process. Its tasks' ids.}
        commandLine: {type: [array, "null"], items: {type: string}, description: Of a process.}
        executable: {type: [string, "null"], description: Of a process.}
        mappings:
          type: array
          description: Of a process, as in /proc/PID/maps.
          items:
            type: object
            required: [start, end, permissions, offset, path]
            properties:
              start: {$ref: "#/components/schemas/Address"}
              end: {$ref: "#/components/schemas/Address"}
              permissions: {type: string, examples: [r-xp]}
              offset: {$ref: "#/components/schemas/Address"}
              path: {type: [string, "null"]}
        waitReason: {type: [string, "null"], description: Of a goroutine., examples: [chan receive]}
        createdBy:
          type: [object, "null"]
          description: Of a goroutine. Its go statement.
          required: [function, file, line]
          properties:
            function: {type: [string, "null"]}
            file: {type: [string, "null"]}
            line: {type: [integer, "null"]}
        creator:
          type: [integer, "null"]
          description: Of a goroutine in a PT trace. The one that ran its go statement, if that is certain.
        certain:
          type: boolean
          description: Of a goroutine in a PT trace. If false, it may have been mistaken for another.
        instructions: {type: integer, description: In a PT trace. Those of all its ranges.}
        ranges:
          type: array
          description: In a PT trace. What it ran, by time.
          items:
            type: object
            required: [tid, start, count, cpu, task]
            properties:
              tid: {type: integer, description: The thread whose instructions these are.}
              start: {type: integer}
              count: {type: integer}
              cpu: {type: [integer, "null"]}
              task: {type: [integer, "null"]}
              certain: {type: boolean, description: Of a goroutine. False if another may have run it.}
        rangeCount: {type: integer}
        nextRangeStart: {type: [integer, "null"]}
    LayerFrame:
      type: object
      required: [function, offset, module, address, file, line, inlined]
      properties:
        function: {type: [string, "null"]}
        offset: {type: [integer, "null"], description: Of the address in the function.}
        module: {type: [string, "null"]}
        address: {$ref: "#/components/schemas/Address", description: A caller's is its return address.}
        file: {type: [string, "null"]}
        line: {type: [integer, "null"]}
        inlined: {type: boolean}
    Explanation:
      type: object
      required: [outcome, tests, failureCount, failures, suspects, baselines, baselineRuns, notes]
      properties:
        outcome: {type: string, enum: [failed, passed, unknown]}
        tests:
          type: object
          description: The tests that were found in the run.
          required: [framework, total, failed]
          properties:
            framework: {type: [string, "null"]}
            total: {type: integer}
            failed: {type: integer}
        failureCount: {type: integer, description: Of which `failures` has the first 50.}
        failures:
          type: array
          description: In the order in which they happened.
          items: {$ref: "#/components/schemas/RunFailure"}
        suspects:
          type: array
          description: The most likely first, and one for each function.
          items: {$ref: "#/components/schemas/Suspect"}
        baselines:
          type: array
          description: The ids of the passing runs that it went by, as far as the caller may read them.
          items: {type: string}
        baselineRuns:
          type: array
          description: All of those runs, the best first.
          items:
            type: object
            required: [id, branch, commit]
            properties:
              id: {type: [string, "null"], description: Null if the caller may not read it.}
              branch: {type: [string, "null"]}
              commit: {type: [string, "null"]}
        notes:
          type: array
          description: Where the evidence is thin, as without a baseline or after a lost start.
          items: {$ref: "#/components/schemas/Remark"}
    RunFailure:
      type: object
      required: [test, kind, message, inferred, tid, index, function, file, line, source, stack, related]
      properties:
        test: {type: [string, "null"]}
        kind:
          type: string
          enum: [check, crash, exception, panic, sanitizer, hang, exit]
          description: With `exit`, nothing is known but the status.
        message: {type: string, description: "It may have several lines, and be the program's own text."}
        inferred: {type: boolean, description: "It was told from the paths of an unknown harness, not from a known call or a signal."}
        tid: {type: [integer, "null"]}
        index: {type: [integer, "null"], format: int64, description: Where own code last ran.}
        function: {type: [string, "null"]}
        module: {type: [string, "null"]}
        file: {type: [string, "null"]}
        line: {type: [integer, "null"]}
        source: {$ref: "#/components/schemas/Excerpt"}
        stack: {type: array, items: {$ref: "#/components/schemas/Frame"}, description: Innermost first.}
        frame: {type: [integer, "null"], description: The position in `stack` of the place that is given here.}
        stackComplete: {type: boolean, description: False if the outermost callers are missing.}
        faultAddress:
          $ref: "#/components/schemas/Address"
          description: What it failed to read, write or run. Only from kept memory, and for the scope `memory`.
        related: {type: array, items: {$ref: "#/components/schemas/RelatedEvent"}}
    RelatedEvent:
      type: object
      description: An earlier event that is part of a failure, as the free is of a use after free.
      required: [role, tid, index, function, file, line, source, stack]
      properties:
        role: {type: string, enum: [free, allocation, race]}
        tid: {type: [integer, "null"]}
        index: {type: [integer, "null"], format: int64, description: Where own code last ran.}
        function: {type: [string, "null"]}
        module: {type: [string, "null"]}
        file: {type: [string, "null"]}
        line: {type: [integer, "null"]}
        source: {$ref: "#/components/schemas/Excerpt"}
        stack: {type: array, items: {$ref: "#/components/schemas/Frame"}, description: Innermost first.}
        frame: {type: [integer, "null"], description: The position in `stack` of the place that is given here.}
        stackComplete: {type: boolean, description: False if the outermost callers are missing.}
    Suspect:
      type: object
      required: [tid, index, function, file, line, source, share, reasons, edit]
      properties:
        tid: {type: integer}
        index: {type: integer, format: int64}
        function: {type: [string, "null"]}
        module: {type: [string, "null"]}
        file: {type: [string, "null"]}
        line: {type: [integer, "null"]}
        source: {$ref: "#/components/schemas/Excerpt"}
        moduleAddress: {type: [string, "null"], description: "Where it is in its module's file, if it has no `function`."}
        share: {type: number, description: "Its part of the weight of all the evidence, up to 1. It is no probability."}
        reasons: {type: array, items: {$ref: "#/components/schemas/Remark"}, description: The strongest first.}
        edit:
          type: [object, "null"]
          description: Since the first baseline, `count` lines from `line` on took the place of the `former` ones.
          required: [line, count, former]
          properties:
            line: {type: integer}
            count: {type: integer}
            former:
              type: [array, "null"]
              description: The first 20. Null if the caller may not read that baseline.
              items: {type: string}
    Excerpt:
      type: [object, "null"]
      description: A line with three on either side, each cut at 400 bytes. Null if the file was not kept.
      required: [firstLine, lines, stale]
      properties:
        firstLine: {type: integer}
        lines: {type: array, items: {type: string}}
        stale:
          type: [string, "null"]
          enum: [newer, differs, null]
          description: The file is newer than the build, or differs from the checksum in the debug information.
    Remark:
      type: object
      required: [code, detail]
      properties:
        code: {type: string}
        detail: {type: string, description: A sentence for people.}
    Memory:
      type: object
      required: [processes]
      properties:
        processes:
          type: array
          items:
            type: object
            required: [pid, signal, signalCode, faultAddress, keptBytes, omittedBytes, threads]
            properties:
              pid: {type: integer}
              signal: {type: [integer, "null"], description: "The one that killed it, or null after a time-out."}
              signalCode: {type: [integer, "null"], description: Its `si_code`.}
              faultAddress: {type: [string, "null"], description: "What it could not read, write or run, if the processor told."}
              keptBytes: {type: integer}
              omittedBytes: {type: integer, description: "Memory that was in use, and is not kept."}
              threads:
                type: array
                description: Those that have registers. The one that crashed is first.
                items:
                  type: object
                  required: [tid, index, registers]
                  properties:
                    tid: {type: integer}
                    index:
                      type: integer
                      format: int64
                      description: >-
                        Its last instruction. If that faulted, the values are from before it, and
                        otherwise from after it.
                    registers:
                      type: object
                      description: >-
                        Numbers in hex, under GDB's names for x86-64: `rax`, `rip`, `eflags`, `fs_base`,
                        `st0`, `xmm0`, `ymm0h`, `zmm0h`, `k0` and so on, as far as the processor has them.
                      additionalProperties: {type: string}
    Output:
      type: object
      required: [total, pieces, nextCursor]
      properties:
        total: {type: integer, description: The pieces on all pages.}
        pieces:
          type: array
          description: Each is a write, or a gap.
          items:
            type: object
            required: [stream, tid, index, text]
            properties:
              stream:
                type: [string, "null"]
                enum: [stdout, stderr, null]
                description: Null if the two led to one place, and could not be told apart.
              tid: {type: [integer, "null"], description: The thread that wrote it.}
              index: {type: [integer, "null"], description: Of the system call in that thread.}
              text: {type: string, description: "A NUL, or a byte that is not UTF-8, is U+FFFD."}
              hex: {type: string, description: "The bytes, if `text` does not have them exactly."}
              omittedBytes: {type: integer, description: "Only for a gap, whose `text` is empty."}
        nextCursor: {type: [string, "null"]}
      examples:
        - total: 1
          pieces:
            - {stream: stdout, tid: 4242, index: 181004, text: "FAIL: total is 90\n"}
          nextCursor: null

    Ending:
      type: object
      required: [tid, stack, lines, otherThreads, threads, examinedThreads]
      properties:
        tid: {type: integer, description: "The thread that failed, or else the main one."}
        stack: {$ref: "#/components/schemas/Stack", description: "At its end, with 30 frames at most."}
        lines:
          type: array
          description: Its last 10 lines of own code, oldest first.
          items: {$ref: "#/components/schemas/Line"}
        otherThreads:
          type: array
          description: The examined threads and goroutines that were still in own code, or in a call from it. 64 at most.
          items:
            type: object
            required: [tid, frame, callee]
            properties:
              tid: {type: integer}
              goroutine: {type: [integer, "null"], description: Its id in that layer. `tid` ran it last.}
              count: {type: integer, description: It stands for so many goroutines with the same stack.}
              waitsFor:
                type: string
                enum: [spin, running, mutex, condition, send, receive, select, read, write, sleep, join, other]
              frame: {$ref: "#/components/schemas/Frame", description: "The innermost own one, or that of its loop."}
              callee:
                type: [string, "null"]
                description: The function of others' code that it was in.
        threads: {type: integer, description: All that the trace has.}
        examinedThreads: {type: integer, description: "The last of them, 64 at most."}
      examples:
        - tid: 4021
          stack:
            at: 84088
            depth: 1
            complete: false
            frames:
              - {function: main, module: ledger_test, address: "0x4011e5", moduleAddress: "0x11e5",
                 file: /src/ledger_test.c, line: 40, own: true, inlined: false, handler: false,
                 enteredAt: null, leftAt: 84089}
          lines:
            - {index: 84088, module: ledger_test, function: main, file: /src/ledger_test.c, line: 40}
          otherThreads:
            - tid: 4022
              frame: {function: ledger_add, module: libledger.so, address: "0x7f3a1c401139",
                      moduleAddress: "0x1139", file: /src/ledger.c, line: 16, own: true,
                      inlined: false, handler: false, enteredAt: 1198, leftAt: 1240}
              callee: pthread_mutex_lock
          threads: 2
          examinedThreads: 2

    Line:
      type: object
      required: [index, module, function, file, line]
      properties:
        index: {type: integer, format: int64, description: Its last instruction.}
        module: {type: string}
        function: {type: [string, "null"], description: The innermost inlined one.}
        file: {type: string}
        line: {type: integer}

    Lines:
      type: object
      required: [lines, next]
      properties:
        lines:
          type: array
          description: Oldest first. A line does not follow itself.
          items: {$ref: "#/components/schemas/Line"}
        next:
          type: [integer, "null"]
          format: int64
          description: The `at` for earlier lines, or null at the thread's start.
      examples:
        - lines:
            - {index: 84087, module: calendar_test, function: make_calendar,
               file: /src/calendar_test.c, line: 30}
            - {index: 84088, module: calendar_test, function: is_leap_year,
               file: /src/calendar_test.c, line: 23}
          next: 84071

    Stack:
      type: object
      required: [at, depth, complete, frames]
      properties:
        at: {type: [integer, "null"], description: "The instruction, or `null` in an empty thread."}
        depth: {type: integer, description: "All the frames, inlined ones too."}
        complete:
          type: boolean
          description: False after a gap, a switch of stacks or a wrapped start, where outer frames may be missing.
        frames: {type: array, items: {$ref: "#/components/schemas/Frame"}, description: Innermost first.}
      examples:
        - at: 84088
          depth: 7
          complete: true
          frames:
            - {function: is_leap_year, module: calendar_test, address: "0x40000011e5",
               moduleAddress: "0x11e5", file: /src/calendar_test.c, line: 23, own: true, inlined: true,
               handler: false, enteredAt: 84067, leftAt: 84124}
            - {function: make_calendar, module: calendar_test, address: "0x40000011e5",
               moduleAddress: "0x11e5", file: /src/calendar_test.c, line: 31, own: true, inlined: false,
               handler: false, enteredAt: 84067, leftAt: 84124}

    Frame:
      type: object
      required: [function, module, address, moduleAddress, file, line, own, inlined, handler, enteredAt, leftAt]
      properties:
        function: {type: [string, "null"]}
        module: {type: string}
        address:
          $ref: "#/components/schemas/Address"
          description: The instruction itself or, in a caller, its call.
        moduleAddress:
          $ref: "#/components/schemas/Address"
          description: The same address, as the module's file has it.
        entry:
          $ref: "#/components/schemas/Address"
          description: Of the function that the code was compiled into, in the module's file.
        file: {type: [string, "null"]}
        line: {type: [integer, "null"]}
        own: {$ref: "#/components/schemas/Own"}
        inlined: {type: boolean, description: It was inlined into the next frame.}
        handler: {type: boolean, description: "A signal or an interrupt entered it, not a call."}
        enteredAt:
          type: [integer, "null"]
          description: >-
            The index of its first instruction, or `null` if the trace does not show its entry. An
            inlined frame has this and `leftAt` from the function that holds it.
        leftAt: {type: integer, description: The index after its last instruction in the trace.}
        arguments:
          type: array
          description: Only for an own frame of a failure, from kept memory, and for the scope `memory`.
          items:
            type: object
            required: [name, value]
            properties:
              name: {type: string}
              value: {type: [string, "null"], description: "For people, much as GDB prints it. Null if it is not known."}
      examples:
        - {function: ledger_add, module: libledger.so, address: "0x7f3a1c401139",
           moduleAddress: "0x1139", file: /src/ledger.c, line: 16, own: true, inlined: false, handler: false,
           enteredAt: 1198, leftAt: 1240}

    Kernel:
      type: object
      required: [release, panic, crashingCpu, panicInstance, instances]
      properties:
        release: {type: [string, "null"]}
        panic: {type: [string, "null"], description: The message with which the kernel died.}
        crashingCpu: {type: [integer, "null"]}
        panicInstance:
          type: [string, "null"]
          description: In a dump, or a recording with a panic, the instance that recorded last.
        instances:
          type: array
          items:
            type: object
            required: [name, tracer, clock, nanoseconds, events, overruns, cpus]
            properties:
              name: {type: string, description: Empty for the top one.}
              tracer: {type: [string, "null"]}
              clock: {type: [string, "null"]}
              nanoseconds: {type: boolean, description: Whether that is what its clock counts.}
              events: {type: integer}
              overruns: {type: integer, description: Events that were overwritten.}
              cpus:
                type: array
                items:
                  type: object
                  required: [cpu, events, overruns]
                  properties:
                    cpu: {type: integer}
                    events: {type: integer}
                    overruns: {type: integer}

    GraphCall:
      type: object
      required: [entry, exit, reason]
      properties:
        entry: {type: [integer, "null"]}
        exit: {type: [integer, "null"]}
        reason: {type: [string, "null"], description: Why one of them is null.}

    KernelEventPage:
      type: object
      required: [total, start, next, events]
      properties:
        total: {type: integer, description: The events that pass the filters.}
        start: {type: integer}
        next: {type: [integer, "null"]}
        events: {type: array, items: {$ref: "#/components/schemas/KernelEvent"}}
      examples:
        - total: 52114
          start: 0
          next: 1
          events:
            - {index: 0, position: 0, timeNs: "4373810224", cpu: 2, pid: 812, comm: ledger,
               system: sched, name: sched_wakeup,
               fields: {comm: "kworker/2:1", pid: 57, prio: 120, target_cpu: 2}, lostBefore: 0,
               text: "sched_wakeup: comm=kworker/2:1 pid=57 prio=120 target_cpu=002"}

    KernelEvent:
      type: object
      required: [index, position, timeNs, cpu, pid, comm, system, name, fields, text, lostBefore]
      properties:
        index: {type: integer, description: Among the events that pass the filters.}
        position: {type: integer, description: Its index without filters.}
        timeNs:
          type: string
          description: With the clocks `counter`, `uptime` and `x86-tsc`, it is in their own units.
        cpu: {type: integer}
        pid: {type: integer}
        comm: {type: [string, "null"], description: The last name that the kernel saved for the pid.}
        system: {type: [string, "null"]}
        name: {type: [string, "null"], description: "`null` if the trace lacks the event's format."}
        fields:
          type: object
          description: >-
            By the names in the event's format. An integer of up to 32 bits is a number; a wider one
            is a decimal string; a pointer or an `unsigned long` is a hex string. An array of `char`
            is a string. What lies outside a damaged record is `null`.
          additionalProperties: {type: [integer, string, array, "null"]}
        text: {type: string, description: "What the kernel prints after the time, which for most events begins with the name."}
        lostBefore:
          type: [integer, "null"]
          description: Events of this CPU that were lost just before it; `null` for an unknown number.

    Problem:
      type: object
      required: [type, title, status, detail]
      properties:
        type: {type: string}
        title: {type: string, description: The name of the HTTP status.}
        status: {type: integer}
        code:
          type: string
          description: >-
            Set where a client can do more than the status tells it. `choose-recording` asks for the
            upload again, with a `description` that names one of its recordings.
        detail: {type: string, description: The cause and the remedy.}
        requestId: {type: string, description: "As in `X-Request-Id`, and in the daemon's log."}
        errors:
          type: array
          description: Every fault in a bundle's description.
          items:
            type: object
            required: [pointer, detail]
            properties:
              pointer:
                type: string
                description: A JSON pointer to the member that is wrong, forbidden or missing.
              detail: {type: string}
      examples:
        - type: about:blank
          title: Unprocessable Content
          status: 422
          detail: trace.json has 1 fault
          errors:
            - pointer: /cpus
              detail: '"cpus" is required when "kernel" is provided'
