/* The seam on Windows, which has no fork, signals or limits to guard against. */
#include <windows.h>

#include "../system.h"

static SRWLOCK lock = SRWLOCK_INIT;

void system_lock(void) { AcquireSRWLockExclusive(&lock); }

/* See internal/startup/attach_windows.c. */
static void (*thread_admitted)(void);

void system_unlock(void) {
    if (thread_admitted) thread_admitted();
    ReleaseSRWLockExclusive(&lock);
}

/* Not getenv: the host may use another C runtime, with its own copy of the environment. */
const char *system_variable(const char *name, char *value, size_t size) {
    DWORD length = GetEnvironmentVariableA(name, value, size);
    if (length >= size) snprintf(value, size, "a text that is too long");
    return length > 0 ? value : NULL;
}

/* ---- The Go library ---- */

enum { LONGEST_PATH = 32768 };

static WCHAR path[LONGEST_PATH + sizeof GK_KERNELS];

/* When its file was written, as this library found on being loaded; 0 if there was none. */
static ULONGLONG file_written;

static ULONGLONG time_written(void) {
    WIN32_FILE_ATTRIBUTE_DATA file;
    if (!GetFileAttributesExW(path, GetFileExInfoStandard, &file)) return 0;
    return (ULONGLONG)file.ftLastWriteTime.dwHighDateTime << 32 | file.ftLastWriteTime.dwLowDateTime;
}

__attribute__((constructor)) static void remember_file(void) {
    HMODULE self; /* Go cannot be unloaded, so this library must stay too */
    DWORD flags = GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_PIN;
    if (GetModuleHandleExW(flags, path, &self) && GetModuleFileNameW(self, path, LONGEST_PATH)) {
        wcscpy(wcsrchr(path, L'\\') + 1, L"" GK_KERNELS);
    }
    file_written = time_written();
}

static gk_status cannot_load(DWORD cause, gk_error *error) {
    char name[sizeof error->message / 2] = "";
    WideCharToMultiByte(CP_UTF8, 0, path, -1, name, sizeof name - 1, NULL, NULL);
    return fail(error, GK_ERROR_LOAD, CANNOT_LOAD "%s: Windows error %lu", name, cause);
}

gk_status system_start(const gk_settings *settings, gk_request *first, gk_entry *entry,
                       gk_error *error) {
    (void)settings;
    if (file_written && file_written != time_written()) return fail(error, GK_ERROR_LOAD, REPLACED);
    file_written = 0; /* if it is damaged, it may be repaired */

    DWORD error_mode; /* or a damaged file would open a dialog */
    SetThreadErrorMode(SEM_FAILCRITICALERRORS, &error_mode);
    HMODULE library = LoadLibraryExW(path, NULL, LOAD_LIBRARY_SEARCH_SYSTEM32);
    *entry = library ? (gk_entry)(void *)GetProcAddress(library, GK_ENTRY_NAME) : NULL;
    DWORD cause = GetLastError();
    SetThreadErrorMode(error_mode, NULL);
    if (!*entry) return cannot_load(cause, error);
    thread_admitted = (void (*)(void))GetProcAddress(library, "gokern_thread_admitted");
    (*entry)(first);
    return GK_OK;
}
