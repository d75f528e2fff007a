#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>

__attribute__((format(printf, 1, 0))) static char *format_message(const char *format, va_list arguments)
{
	char *text;

	return vasprintf(&text, format, arguments) < 0 ? string_copy(format) : text;
}

struct error *error_of_kind(enum error_kind kind, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	char *message = format_message(format, arguments);
	va_end(arguments);

	struct error *error = NEW(struct error);
	*error = (struct error){ .kind = kind, .message = message };
	return error;
}

struct error *error_within(struct error *error, const char *format, ...)
{
	va_list arguments;

	if (!error)
		return NULL;
	va_start(arguments, format);
	char *context = format_message(format, arguments);
	va_end(arguments);

	char *cause = error->message;
	error->message = string_format("%s: %s", context, cause);
	free(context);
	free(cause);
	return error;
}

void error_destroy(struct error *error)
{
	if (error)
		free(error->message);
	free(error);
}

__attribute__((format(printf, 3, 0))) static void send_notice(struct notices *notices, const char *severity,
							      const char *format, va_list arguments)
{
	if (!notices)
		return;
	char *message = format_message(format, arguments);
	notices->send(notices, severity, message);
	free(message);
}

void notice_warn(struct notices *notices, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	send_notice(notices, "warning: ", format, arguments);
	va_end(arguments);
}

void notice_tell(struct notices *notices, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	send_notice(notices, "", format, arguments);
	va_end(arguments);
}

void notice_debug(struct notices *notices, const char *domain, unsigned level, const char *format, ...)
{
	va_list arguments;

	if (!notices || !notices->debug_level || notices->debug_level(notices, domain) < level)
		return;
	va_start(arguments, format);
	send_notice(notices, "debug: ", format, arguments);
	va_end(arguments);
}
