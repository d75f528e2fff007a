#include "views/web/server.h"

#include <arpa/inet.h>
#include <sys/random.h>
#include <unistd.h>

#include "base/library.h"
#include "base/text.h"
#include "views/web/page.h"

struct server {
	const struct viewer *viewer;
	struct buffer prefix; /* "/TOKEN/" */
	char *address;
	struct MHD_Daemon *daemon;
};

const char *server_address(const struct server *server)
{
	return server->address;
}

#ifdef HAVE_MICROHTTPD
#include <microhttpd.h>

enum { TOKEN_SIZE = 16, CONNECTION_LIMIT = 64, IDLE_SECONDS = 60 };

/* It brings a TLS library with it, which no other command should wait for, so it is loaded when it is needed. */
#define FUNCTIONS(X)                       \
	X(MHD_start_daemon)                \
	X(MHD_stop_daemon)                 \
	X(MHD_lookup_connection_value)     \
	X(MHD_create_response_from_buffer) \
	X(MHD_add_response_header)         \
	X(MHD_queue_response)              \
	X(MHD_destroy_response)

static struct {
	FUNCTIONS(LIBRARY_POINTER)
} api;

static const struct route {
	const char *name;
	answer_function *answer;
} routes[] = {
	{ "recording", answer_recording }, { "timeline", answer_timeline },   { "flame", answer_flame },
	{ "inverted", answer_inverted },   { "table", answer_table },	      { "event", answer_event },
	{ "source", answer_source },	   { "durations", answer_durations },
};

static enum MHD_Result respond(struct MHD_Connection *connection, unsigned status, const char *type, const char *text)
{
	AUTO_FREE char *content_type = string_format("%s; charset=utf-8", type);
	struct MHD_Response *response = api.MHD_create_response_from_buffer(strlen(text), string_copy(text),
									    MHD_RESPMEM_MUST_FREE);

	if (!response)
		return MHD_NO;
	api.MHD_add_response_header(response, "Content-Type", content_type);
	api.MHD_add_response_header(response, "Content-Security-Policy",
				    "default-src 'self'; img-src data:; frame-ancestors 'none'");
	api.MHD_add_response_header(response, "X-Content-Type-Options", "nosniff");
	api.MHD_add_response_header(response, "Referrer-Policy", "no-referrer");
	api.MHD_add_response_header(response, "Cache-Control", "no-store");

	enum MHD_Result result = api.MHD_queue_response(connection, status, response);
	api.MHD_destroy_response(response);
	return result;
}

/* Another site's name can be made to resolve to loopback. The port may be any, since ssh may forward it. */
static bool names_this_machine(const char *host)
{
	const char *port = host ? strrchr(host, ':') ?: host + strlen(host) : NULL;
	AUTO_FREE char *name = host ? string_format("%.*s", (int)(port - host), host) : NULL;

	return name && (text_equal(name, "127.0.0.1") || text_equal(name, "localhost") || text_equal(name, "[::1]"));
}

/* Takes as long wherever the first difference is. */
static bool has_token(const struct server *server, const char *path)
{
	int difference = 0;

	if (strlen(path) < server->prefix.size)
		return false;
	for (size_t i = 0; i < server->prefix.size; i++)
		difference |= path[i] ^ server->prefix.bytes[i];
	return !difference;
}

static bool read_number(struct MHD_Connection *connection, const char *key, uint64_t *number)
{
	const char *text = api.MHD_lookup_connection_value(connection, MHD_GET_ARGUMENT_KIND, key);

	if (text)
		*number = strtoull(text, NULL, 10);
	return !text || (*text && !text[strspn(text, "0123456789")]);
}

static bool read_question(const struct viewer *viewer, struct MHD_Connection *connection, struct question *question)
{
	uint64_t duration = viewer->end - viewer->begin, from = 0, to = duration, task = 0;
	bool is_sound = read_number(connection, "from", &from) && read_number(connection, "to", &to) &&
			read_number(connection, "task", &task) && read_number(connection, "width", &question->width) &&
			read_number(connection, "lane", &question->lane) &&
			read_number(connection, "function", &question->function) &&
			read_number(connection, "least", &question->least) &&
			read_number(connection, "most", &question->most);

	question->stretch = (struct stretch){ viewer->begin + MIN(from, duration), viewer->begin + MIN(to, duration),
					      (uint32_t)task };
	return is_sound && question->stretch.from <= question->stretch.to && task <= UINT32_MAX;
}

static enum MHD_Result serve(const struct viewer *viewer, struct MHD_Connection *connection, const char *name)
{
	struct question question = viewer_whole(viewer);
	const char *text = asset_text(name);
	AUTO_BUFFER(json);

	if (text) {
		AUTO_FREE char *type = string_format("text/%s", strrchr(name, '.') + 1);

		return respond(connection, MHD_HTTP_OK, text_equal(type, "text/js") ? "text/javascript" : type, text);
	}
	for (const struct route *route = routes; route < routes + COUNT_OF(routes); route++) {
		if (!text_equal(name, route->name))
			continue;
		if (!read_question(viewer, connection, &question))
			return respond(connection, MHD_HTTP_BAD_REQUEST, "text/plain",
				       "Parameters are whole numbers, and `from` is at most `to`.\n");
		route->answer(viewer, &question, &json);
		return respond(connection, MHD_HTTP_OK, "application/json", buffer_terminated(&json));
	}
	return respond(connection, MHD_HTTP_NOT_FOUND, "text/plain", "There is no such page.\n");
}

static enum MHD_Result handle(void *context, struct MHD_Connection *connection, const char *path, const char *method,
			      const char *version, const char *upload,
			      size_t *upload_size, /* NOLINT(readability-non-const-parameter): the library's type */
			      void **state)
{
	const struct server *server = context;

	(void)version, (void)upload, (void)upload_size, (void)state;
	if (!names_this_machine(api.MHD_lookup_connection_value(connection, MHD_HEADER_KIND, "Host")) ||
	    !has_token(server, path))
		return respond(connection, MHD_HTTP_FORBIDDEN, "text/plain",
			       "Open the whole address that `tracelace view` printed.\n");
	if (!text_equal(method, "GET"))
		return respond(connection, MHD_HTTP_METHOD_NOT_ALLOWED, "text/plain", "Only GET is served.\n");
	path += server->prefix.size;
	return serve(server->viewer, connection, *path ? path : "index.html");
}

static struct error *listen_on(uint16_t *port, int *listener)
{
	struct sockaddr_in address = { AF_INET, htons(*port), .sin_addr = { htonl(INADDR_LOOPBACK) } };
	socklen_t size = sizeof(address);
	int fd = *listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

	if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)) ||
	    bind(fd, (struct sockaddr *)&address, size) || listen(fd, CONNECTION_LIMIT) ||
	    getsockname(fd, (struct sockaddr *)&address, &size)) {
		struct error *error = error_new("cannot listen on port %u: %m; choose another with --port", *port);

		if (fd >= 0)
			close(fd);
		return error;
	}
	*port = ntohs(address.sin_port);
	return NULL;
}

struct error *server_create(const struct viewer *viewer, uint16_t port, struct server **created)
{
	static const struct library_symbol symbols[] = { FUNCTIONS(LIBRARY_SYMBOL) };
	uint8_t token[TOKEN_SIZE];
	int listener;

	TRY(library_load("libmicrohttpd.so.12", "libmicrohttpd12", symbols, COUNT_OF(symbols)));
	if (getrandom(token, sizeof(token), 0) != sizeof(token))
		return error_new("cannot make a token: %m");
	TRY(listen_on(&port, &listener));

	struct server *server = NEW(struct server);
	server->viewer = viewer;
	buffer_text(&server->prefix, "/");
	text_append_hex(&server->prefix, token, sizeof(token));
	buffer_text(&server->prefix, "/");
	server->address = string_format("http://127.0.0.1:%u%s", port, buffer_terminated(&server->prefix));
	server->daemon = api.MHD_start_daemon(MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD |
						      MHD_USE_ITC,
					      0, NULL, NULL, handle, server, MHD_OPTION_LISTEN_SOCKET, listener,
					      MHD_OPTION_CONNECTION_LIMIT, CONNECTION_LIMIT,
					      MHD_OPTION_CONNECTION_TIMEOUT, IDLE_SECONDS, MHD_OPTION_END);
	if (!server->daemon) {
		struct error *error = error_new("cannot start the server: %m");

		server_destroy(server);
		return error;
	}
	*created = server;
	return NULL;
}

void server_destroy(struct server *server)
{
	if (server->daemon)
		api.MHD_stop_daemon(server->daemon);
	buffer_deinit(&server->prefix);
	free(server->address);
	free(server);
}
#else
struct error *server_create(const struct viewer *viewer, uint16_t port, struct server **created)
{
	(void)viewer, (void)port, (void)created;
	return error_new("this tracelace was built without libmicrohttpd, so it has no server; use --export");
}

void server_destroy(struct server *server)
{
	free(server);
}
#endif
