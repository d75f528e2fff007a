/* Graphviz's DOT and Mermaid: an arrow for each node of the call tree, with its count. */
#include <ctype.h>
#include <inttypes.h>

#include "analysis/call_tree.h"
#include "base/text.h"
#include "views/export/call_graphs.h"

struct diagram {
	const struct view *view;
	const struct language *language;
	struct buffer text, name;
};

struct end {
	const struct call_node *node;
	uint32_t depth, serial;
};

struct language {
	void (*begin)(struct diagram *diagram, const struct call_tree *tree);
	/* Appends the character at `at`, of a name that is printable already. */
	void (*escape)(struct buffer *out, const char *at);
	void (*write_arrow)(struct diagram *diagram, const struct end *from, const struct end *to);
	const char *before_note, *after_note, *end;
};

static void write_quoted(struct diagram *diagram, const char *raw)
{
	diagram->name.size = 0;
	text_append_printable(&diagram->name, raw, strlen(raw));
	buffer_text(&diagram->text, *raw ? "\"" : "\" ");
	for (const char *at = buffer_terminated(&diagram->name); *at; at++)
		diagram->language->escape(&diagram->text, at);
	buffer_u8(&diagram->text, '"');
}

static void write_name(struct diagram *diagram, const struct call_node *node)
{
	write_quoted(diagram, call_node_name(node, diagram->view->labels));
}

/* A name is also its node's label, in which Graphviz obeys backslashes and HTML's entities. It replaces one that starts
 * with %. */
static void escape_for_dot(struct buffer *out, const char *at)
{
	if (*at == '"' || *at == '\\')
		buffer_u8(out, '\\');
	if (*at == '&' || *at == '%')
		buffer_printf(out, "&#%d;", *at);
	else
		buffer_u8(out, (uint8_t)*at);
}

static void begin_dot(struct diagram *diagram, const struct call_tree *tree)
{
	uint32_t program = tree->nodes.items[0].first_child;

	buffer_text(&diagram->text, "# version \"tracelace " TRACELACE_VERSION "\"\n# command_line ");
	write_quoted(diagram, source_fact(diagram->view->source, "cmdline") ?: "");
	buffer_text(&diagram->text, "\n\ndigraph ");
	write_quoted(diagram, program ? call_node_name(&tree->nodes.items[program], diagram->view->labels) : "");
	buffer_text(&diagram->text, " { \n");
}

static void write_dot_arrow(struct diagram *diagram, const struct end *from, const struct end *to)
{
	buffer_text(&diagram->text, "    ");
	write_name(diagram, from->node);
	buffer_text(&diagram->text, " -> ");
	write_name(diagram, to->node);
	buffer_printf(&diagram->text, " [xlabel = \"%" PRIu64 "\"]\n", to->node->count);
}

/* A label may hold HTML, Markdown, formulas and icons ("fa:fa-car"), so only what is known to be plain stays as it is.
 */
static void escape_for_mermaid(struct buffer *out, const char *at)
{
	uint8_t byte = (uint8_t)*at;

	if ((isalnum(byte) || byte >= 0x80 || strchr(" _.,:()-+=/@", byte)) && !text_starts_with(at, ":fa-"))
		buffer_u8(out, byte);
	else
		buffer_printf(out, "#%u;", byte);
}

static void begin_mermaid(struct diagram *diagram, const struct call_tree *tree)
{
	(void)tree;
	buffer_text(&diagram->text, "flowchart TB\n");
}

static void write_mermaid_end(struct diagram *diagram, const struct end *end)
{
	buffer_printf(&diagram->text, " %" PRIu32 "_%" PRIu32 "[", end->depth, end->serial);
	write_name(diagram, end->node);
	buffer_u8(&diagram->text, ']');
}

static void write_mermaid_arrow(struct diagram *diagram, const struct end *from, const struct end *to)
{
	buffer_u8(&diagram->text, ' ');
	write_mermaid_end(diagram, from);
	buffer_printf(&diagram->text, " -->|%" PRIu64 "|", to->node->count);
	write_mermaid_end(diagram, to);
	buffer_text(&diagram->text, ";\n");
}

static void write_arrows(struct diagram *diagram, const struct call_tree *tree)
{
	ARRAY(struct end) path = { 0 };

	for (uint32_t at = tree->nodes.items[0].first_child, depth = 0, serial = 0;
	     at && view_print_when_large(diagram->view, &diagram->text); at = call_tree_next(tree, 0, at, &depth)) {
		path.count = depth;
		array_push(&path, (struct end){ &tree->nodes.items[at], depth, serial++ });
		if (depth)
			diagram->language->write_arrow(diagram, &path.items[depth - 1], &path.items[depth]);
	}
	array_deinit(&path);
}

static struct error *print(const struct view *view, const char *event, const struct language *language)
{
	struct diagram diagram = { .view = view, .language = language };
	struct measure measure;
	struct call_tree tree;

	TRY(measure_choose(&measure, view->source, event));
	call_tree_read(&tree, view->source, &measure, view->labels, view->progress);
	language->begin(&diagram, &tree);
	write_arrows(&diagram, &tree);

	AUTO_FREE char *losses = losses_text(&tree.losses);
	if (losses) {
		buffer_text(&diagram.text, language->before_note);
		write_quoted(&diagram, losses);
		buffer_text(&diagram.text, language->after_note);
	}
	buffer_text(&diagram.text, language->end);
	view_print(view, &diagram.text);
	buffer_deinit(&diagram.text);
	buffer_deinit(&diagram.name);
	call_tree_deinit(&tree);
	return NULL;
}

struct error *graphviz_print(const struct view *view, const char *event)
{
	static const struct language dot = { begin_dot, escape_for_dot, write_dot_arrow, "    label = ", "\n", "}\n" };

	return print(view, event, &dot);
}

struct error *mermaid_print(const struct view *view, const char *event)
{
	static const struct language mermaid = {
		begin_mermaid, escape_for_mermaid, write_mermaid_arrow, "  gaps[", "];\n", ""
	};

	return print(view, event, &mermaid);
}
