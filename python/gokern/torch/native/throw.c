/* Raising PyTorch's own exceptions from a kernel.
 *
 * The stable interface turns every exception into a status, and can throw only a RuntimeError.
 * But an index out of range must stay an IndexError. So this file builds the exception from
 * three C++ symbols of libc10, and throws it through the C++ runtime's own ABI.
 */
#include "native.h"

#include <stdio.h>
#include <string.h>

typedef struct {
    const char *function, *file;
    uint32_t line;
} SourceLocation;

/* Several times the size of a c10::Error, to which its subclasses add nothing. */
#define ERROR_BYTES 1024

static void *(*allocate_exception)(size_t bytes);
static void (*throw_exception)(void *error, void *type, void (*destroy)(void *));
static void (*construct_error)(void *error, SourceLocation location, void *string);
static void (*destroy_error)(void *error);
static void *plain_error;

static _Thread_local void *kept_type;
static _Thread_local char kept_message[1024];

const char *load_throwing(void) {
#define REQUIRE(variable, symbol)                                                                  \
    if (!(variable = find_symbol(symbol))) return symbol;
    REQUIRE(allocate_exception, "__cxa_allocate_exception")
    REQUIRE(throw_exception, "__cxa_throw")
    REQUIRE(construct_error, "_ZN3c105ErrorC1ENS_14SourceLocationE"
                             "NSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEE")
    REQUIRE(plain_error, "_ZTIN3c105ErrorE")
    void *const *vtable;
    REQUIRE(vtable, "_ZTVN3c105ErrorE")
    /* The destructor is inline, but is the first virtual function, after the table's header. */
    destroy_error = (void (*)(void *))vtable[2];
    return NULL;
}

void keep_error(const char *type, const char *message) {
    char symbol[128];
    snprintf(symbol, sizeof symbol, "_ZTIN3c10%zu%sE", strlen(type), type);
    kept_type = find_symbol(symbol);
    snprintf(kept_message, sizeof kept_message, "%s", message);
}

_Noreturn void throw_error(void) {
    const char *message = *kept_message ? kept_message : "gokern: PyTorch's own kernel failed";
    void *type = kept_type ? kept_type : plain_error;
    void *error = allocate_exception(ERROR_BYTES);
    void *string; /* a std::string */
    torch_new_string_handle(message, strlen(message), &string);
    construct_error(error, (SourceLocation){__func__, __FILE__, __LINE__}, string);
    torch_delete_string(string);
    kept_type = NULL;
    *kept_message = '\0';
    throw_exception(error, type, destroy_error);
    __builtin_unreachable();
}
