/* As much of a C or C++ type as it takes to find a value of it in a call, and to show it. */
#pragma once

#include "model/values.h"

struct enumerator {
	const char *name;
	uint64_t value; /* cut to the size of its type */
};

struct enumeration {
	const struct enumerator *enumerators;
	size_t count;
	bool has_flags; /* a value may be several enumerators at once */
};

/* `RED`, `BLUE|GREEN` or `BLUE+0x8`. Appends nothing if no enumerator has a part in the value. */
void enumeration_spell(const struct enumeration *enumeration, uint64_t value, struct buffer *out);

/* What calling conventions ask about the scalars that lie in a word of a type. */
enum type_part {
	PART_INTEGER = 1,
	PART_FLOAT = 2,
	PART_LONG_DOUBLE = 4,
	PART_VECTOR = 8, /* or another scalar that is wider than a word, and kept whole in a vector register */
	PART_UNALIGNED = 16,
};

enum { TYPE_WORD_SIZE = 8, TYPE_WORDS = 2 };

struct data_type {
	enum value_type shown_as;
	uint32_t size, alignment;
	uint8_t parts[TYPE_WORDS]; /* of its first words */
	bool is_aggregate;
	bool is_pinned; /* its copying or destruction is not trivial, so it is passed by address */
	bool is_empty; /* a struct with no data */
	const char *name; /* of a struct, or NULL */
	const struct enumeration *enumeration;
};

/* Where a compiler that was free to choose has put a parameter. */
struct parameter {
	struct data_type type;
	enum {
		PLACED_BY_CONVENTION,
		PLACED_IN_REGISTER,
		PLACED_ON_STACK,
		PLACED_NOWHERE,
		IS_CONSTANT,
		IS_ADDRESS
	} place;
	int64_t number; /* a DWARF register, an offset from the frame address, the value, or an address in the module */
};

struct signature {
	bool has_result;
	struct data_type result;
	ARRAY(struct parameter) parameters;
};

/* An integer, a pointer, or a float of at most eight bytes. */
struct data_type data_type_of_scalar(enum value_type shown_as, uint32_t size);
