#include "views/script/interpreter.h"

const char *const callback_names[CALLBACKS] = {
	[ON_BEGIN] = "uftrace_begin", [ON_ENTRY] = "uftrace_entry",	[ON_EXIT] = "uftrace_exit",
	[ON_EVENT] = "uftrace_event", [ON_SAMPLE] = "tracelace_sample", [ON_END] = "uftrace_end",
};

const char *const key_names[SCRIPT_KEYS] = {
	[KEY_TID] = "tid",	 [KEY_DEPTH] = "depth",	      [KEY_TIMESTAMP] = "timestamp", [KEY_ADDRESS] = "address",
	[KEY_NAME] = "name",	 [KEY_DURATION] = "duration", [KEY_ARGS] = "args",	     [KEY_RETVAL] = "retval",
	[KEY_RECORD] = "record", [KEY_VERSION] = "version",   [KEY_CMDS] = "cmds",	     [KEY_PID] = "pid",
	[KEY_MODULE] = "module", [KEY_CPU] = "cpu",	      [KEY_EVENT] = "event",	     [KEY_WEIGHT] = "weight",
	[KEY_STACK] = "stack",
};
