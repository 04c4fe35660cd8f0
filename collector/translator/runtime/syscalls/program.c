#include "collector/translator/runtime/syscalls/program.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "collector/translator/runtime/layout.h"
#include "collector/translator/runtime/loading/image.h"

static long check_access(const char *path, struct stat *ret)
{
	long result = td_sys(SYS_stat, path, ret);
	if (result)
		return result;
	if (!S_ISREG(ret->st_mode))
		return -EACCES;
	// Old kernels, and some containers' filters, lack the call that goes by the effective ids.
	result = td_sys(SYS_faccessat2, AT_FDCWD, path, X_OK, AT_EACCESS);
	return result == -ENOSYS || result == -EPERM ? td_sys(SYS_access, path, X_OK) : result;
}

static bool gains_privileges(int fd, const struct stat *st)
{
	bool gains = (st->st_mode & S_ISUID && st->st_uid != td_sys(SYS_geteuid)) ||
		     (st->st_mode & S_ISGID && st->st_gid != td_sys(SYS_getegid)) ||
		     td_sys(SYS_fgetxattr, fd, "security.capability") > 0;
	return gains && td_sys(SYS_prctl, PR_GET_NO_NEW_PRIVS) != 1;
}

static bool is_translatable(int fd, const struct stat *st, struct td_next_program *program)
{
	struct td_elf_image image;
	char interpreter[PATH_MAX];
	struct stat ignored;
	if (!td_image_read(fd, &image)) {
		if (!memcmp(image.header.e_ident, ELFMAG, SELFMAG) &&
		    image.header.e_machine == EM_386)
			program->refusal = "it is a 32-bit program";
		return false;
	}
	if (!td_image_interpreter(fd, &image, interpreter) ||
	    (*interpreter && check_access(interpreter, &ignored)))
		return false;
	if (gains_privileges(fd, st))
		program->refusal = "it is set-user-ID or set-group-ID, or has capabilities";
	else if (image.header.e_type == ET_EXEC && image.start < TD_RUNTIME_END &&
		 image.end > TD_HOT_START)
		program->refusal = "it needs the addresses at which the translator lies";
	return !program->refusal;
}

static char *skip_blanks(char *text, bool are_skipped)
{
	while (*text && (*text == ' ' || *text == '\t') == are_skipped)
		text++;
	return text;
}

// As in the kernel, all after the interpreter is one argument. Returns the interpreter, or NULL.
static const char *read_script_line(char *line, struct td_next_program *program)
{
	char *end = line;
	while (*end && *end != '\n' && end < line + TD_SCRIPT_LINE_BYTES - 1)
		end++;
	while (end[-1] == ' ' || end[-1] == '\t')
		end--;
	*end = '\0';
	char *name = skip_blanks(line + strlen("#!"), true), *name_end = skip_blanks(name, false);
	if (!*name || name_end == line + TD_SCRIPT_LINE_BYTES - 1)
		return NULL;
	if (*name_end)
		program->words[program->word_count++] = skip_blanks(name_end, true);
	*name_end = '\0';
	return program->words[program->word_count++] = name;
}

void td_program_open(const char *path, int open_flags, struct td_next_program *ret)
{
	*ret = (struct td_next_program){ .fd = -1 };
	for (size_t depth = 0; path && depth < TD_MAX_SCRIPT_DEPTH; depth++) {
		struct stat st;
		long result = check_access(path, &st);
		if (result) {
			ret->error = result;
			return;
		}
		int fd = (int)td_sys(SYS_open, path, O_RDONLY | (depth ? 0 : open_flags));
		if (fd < 0) {
			ret->refusal =
				fd == -ELOOP ? NULL : "its file cannot be opened for reading";
			return;
		}
		char *line = ret->lines[depth];
		td_sys(SYS_pread64, fd, line, TD_SCRIPT_LINE_BYTES, 0);
		if (!td_after(line, "#!") && is_translatable(fd, &st, ret)) {
			ret->fd = fd;
			return;
		}
		td_sys(SYS_close, fd);
		path = td_after(line, "#!") ? read_script_line(line, ret) : NULL;
	}
}
