#include "cli/flight.h"

#include "base/quantity.h"

enum { SMALLEST_RING = 256 << 10, USUAL_SNAPSHOTS = 10, MOST_SNAPSHOTS = 1000 };

static struct error *set_ring(const struct command_option *option, void *field, const char *text)
{
	(void)option;
	TRY(quantity_parse_size(text, field));
	return *(uint64_t *)field < SMALLEST_RING ? error_usage("'%s' is less than the smallest ring, 256k", text) :
						    NULL;
}

static struct error *add_rule(const struct command_option *option, void *request, const char *text)
{
	(void)option;
	array_push(&((struct flight_request *)request)->rules, (struct snapshot_rule){ .text = text });
	return NULL;
}

static struct error *set_limit(const struct command_option *option, void *field, const char *text)
{
	(void)option;
	return quantity_parse_count(text, 1, MOST_SNAPSHOTS, field);
}

const struct option_group flight_options = {
	"Flight recorder",
	(const struct command_option[]){
		{ "ring", 0, "SIZE", "Keep only the latest SIZE of trace, in memory; SIGUSR2 takes a snapshot",
		  set_ring, offsetof(struct flight_request, ring_size) },
		{ "snapshot-on", 0, "FUNC[@time=TIME]", "Take a snapshot after such a call; may be repeated", add_rule,
		  0 },
		{ "snapshots", 0, "COUNT", "Take at most this many, as PATH.1, PATH.2, ... (default: 10)", set_limit,
		  offsetof(struct flight_request, snapshot_limit) },
		{ 0 },
	},
};

struct error *flight_settle(struct flight_request *request, enum pattern_syntax syntax, bool has_file)
{
	array_for_each(rule, &request->rules)
		TRY(error_within(snapshot_rule_parse(rule, syntax), "--snapshot-on"));
	if (!request->ring_size && (request->rules.count || request->snapshot_limit))
		return error_usage("--snapshot-on and --snapshots need --ring SIZE");
	if (request->ring_size && !has_file)
		return error_usage("--ring writes its snapshots beside the recording, so -d must name a file here");
	request->snapshot_limit = request->snapshot_limit ?: USUAL_SNAPSHOTS;
	return NULL;
}
