/*
 * The 64KB boot ROM for QEMU. gem5 starts vmlinux in long mode with no
 * firmware; this does the same, so that both engines give Linux the same boot
 * parameters, memory map and ACPI tables.
 *
 * The host has put page tables at PAGE_TABLES, and the kernel's entry point in
 * the word before them. It puts the ACPI tables in the 64KB below the ROM.
 */

#define ROM 0xf0000
#define PAGE_TABLES 0x70000
#define BOOT_PARAMS 0x90200
#define IN_ROM(label) (label - rom)

        .text
rom:
        .org 0xf000
        .code16
start:
        cli
        cld
        lgdtl %cs:IN_ROM(gdt_pointer)
        mov $0x20, %eax                 /* CR4.PAE */
        mov %eax, %cr4
        mov $PAGE_TABLES, %eax
        mov %eax, %cr3
        mov $0xc0000080, %ecx           /* EFER.LME */
        mov $0x100, %eax
        xor %edx, %edx
        wrmsr
        mov $0x80000011, %eax           /* CR0.PG, ET and PE */
        mov %eax, %cr0
        ljmpl $0x10, $ROM + IN_ROM(long_mode)

        .code64
long_mode:
        mov $0x18, %eax
        mov %eax, %ds
        mov %eax, %es
        mov %eax, %ss
        mov $BOOT_PARAMS, %esi
        jmp *PAGE_TABLES - 8

        .balign 8
gdt:
        .quad 0, 0
        .quad 0x00af9b000000ffff        /* 64-bit code */
        .quad 0x00cf93000000ffff        /* data */
gdt_pointer:
        .word gdt_pointer - gdt - 1
        .long ROM + IN_ROM(gdt)

        .org 0xfff0                     /* the reset vector */
        .code16
        ljmp $ROM >> 4, $IN_ROM(start)
        .org 0x10000
