/*
 * The runtime gets into a program through two variables at the end of its environment. It takes them out before the
 * program can see them, and puts them back at the three functions that every exec and spawn of libc comes down to.
 */
#pragma once

#include "session.h"

/* Removes them, and copies the value of WIRE_VARIABLE. False if they are not there. */
bool exec_take_ticket(char **environment, char ticket[TICKET_SIZE]);

typedef char *const *string_list;

int exec_execve(const char *path, string_list arguments, string_list environment,
		int (*original)(const char *, string_list, string_list));
int exec_execveat(int folder, const char *path, string_list arguments, string_list environment, int flags,
		  int (*original)(int, const char *, string_list, string_list, int));
int exec_fexecve(int file, string_list arguments, string_list environment,
		 int (*original)(int, string_list, string_list));
