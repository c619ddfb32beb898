/* The linker would export these names of its own. */
{ local: _end; _edata; __bss_start; };
