// SPDX-License-Identifier: GPL-2.0
/*
 * pccfs, a file system that shows a folder on the host, with in/ to read and
 * out/ to write.
 *
 * read() and write() move data straight between the host's file and the
 * caller's pages, so a large input costs no simulated copy and fills no page
 * cache. A mapped file is read as XFS would read it, ahead and into large folios.
 * Every request names its file by path, so a checkpoint depends on no open file
 * on the host.
 *
 * A file with the sticky bit is a stream, like a pipe: writes always append to
 * it, and it cannot be truncated.
 */
#include <linux/fs_context.h>
#include <linux/pagemap.h>
#include <linux/slab.h>
#include <linux/uio.h>

#include "sim.h"

#define PCCFS_MAGIC 0x50434346

static const struct inode_operations pccfs_dir_inode_ops, pccfs_file_inode_ops;
static const struct inode_operations pccfs_link_inode_ops;
static const struct file_operations pccfs_dir_ops, pccfs_file_ops;
static const struct address_space_operations pccfs_aops;

/* __free(kfree) ignores an error pointer, so callers can use it on the result. */
static struct pcc_host_request *new_request(struct dentry *dentry, u32 op, u64 offset)
{
	struct pcc_host_request *request = kmalloc(sizeof(*request), GFP_NOFS);
	char *path;

	if (!request)
		return ERR_PTR(-ENOMEM);
	path = dentry_path_raw(dentry, request->path, sizeof(request->path));
	if (IS_ERR(path)) {
		kfree(request);
		return ERR_CAST(path);
	}
	memmove(request->path, path, strlen(path) + 1);
	request->op = op;
	request->offset = offset;
	request->nr_spans = 0;
	return request;
}

static long resize(struct dentry *dentry, u64 size)
{
	struct pcc_host_request *request __free(kfree) = new_request(dentry, PCC_HOST_RESIZE, size);

	return PTR_ERR_OR_ZERO(request) ?: pcc_host_call(request);
}

static bool is_stream(const struct inode *inode)
{
	return inode->i_mode & S_ISVTX;
}

static struct inode *make_inode(struct super_block *sb, umode_t mode, loff_t size)
{
	struct inode *inode = new_inode(sb);

	if (!inode)
		return ERR_PTR(-ENOMEM);
	inode->i_ino = get_next_ino();
	inode->i_mode = mode;
	inode->i_size = size;
	inode->i_blocks = DIV_ROUND_UP(size, 512);
	inode->i_op = S_ISDIR(mode) ? &pccfs_dir_inode_ops :
		      S_ISLNK(mode) ? &pccfs_link_inode_ops : &pccfs_file_inode_ops;
	inode->i_fop = S_ISDIR(mode) ? &pccfs_dir_ops : &pccfs_file_ops;
	inode->i_mapping->a_ops = &pccfs_aops;
	mapping_set_large_folios(inode->i_mapping);
	return inode;
}

static struct dentry *pccfs_lookup(struct inode *dir, struct dentry *dentry,
				   unsigned int flags)
{
	struct pcc_host_request *request = new_request(dentry, PCC_HOST_STAT, 0);
	struct inode *inode = NULL;
	long size;

	if (IS_ERR(request))
		return ERR_CAST(request);
	size = pcc_host_call(request);
	if (size != -ENOENT)
		inode = size < 0 ? ERR_PTR(size) : make_inode(dir->i_sb, request->mode, size);
	if (!IS_ERR_OR_NULL(inode))
		inode_set_mtime(inode, request->offset, 0);
	kfree(request);
	return d_splice_alias(inode, dentry);
}

static const char *pccfs_get_link(struct dentry *dentry, struct inode *inode,
				  struct delayed_call *done)
{
	struct pcc_host_request *request;
	long err;

	if (!dentry)
		return ERR_PTR(-ECHILD);
	request = new_request(dentry, PCC_HOST_LINK, 0);
	if (IS_ERR(request))
		return ERR_CAST(request);
	set_delayed_call(done, kfree_link, request);
	err = pcc_host_call(request);
	return err ? ERR_PTR(err) : request->path;
}

static int pccfs_create(struct mnt_idmap *idmap, struct inode *dir,
			struct dentry *dentry, umode_t mode, bool exclusive)
{
	long err = resize(dentry, 0);
	struct inode *inode;

	if (err)
		return err;
	inode = make_inode(dir->i_sb, mode | S_IFREG, 0);
	if (IS_ERR(inode))
		return PTR_ERR(inode);
	d_instantiate(dentry, inode);
	return 0;
}

static int pccfs_setattr(struct mnt_idmap *idmap, struct dentry *dentry,
			 struct iattr *attr)
{
	long err = 0;

	if (is_stream(d_inode(dentry)))
		return 0;
	if (attr->ia_valid & ATTR_SIZE)
		err = resize(dentry, attr->ia_size);
	return err ?: simple_setattr(idmap, dentry, attr);
}

static int pccfs_readdir(struct file *file, struct dir_context *ctx)
{
	bool more = dir_emit_dots(file, ctx);

	while (more) {
		struct pcc_host_request *request;
		long err;

		request = new_request(file_dentry(file), PCC_HOST_LIST, ctx->pos - 2);
		if (IS_ERR(request))
			return PTR_ERR(request);
		err = pcc_host_call(request);
		more = !err && dir_emit(ctx, request->path, strlen(request->path),
					ctx->pos, DT_UNKNOWN);
		kfree(request);
		if (err && err != -ENOENT)
			return err;
		ctx->pos += more;
	}
	return 0;
}

static ssize_t transfer(struct kiocb *iocb, struct iov_iter *iter, u32 op)
{
	struct pcc_host_request *request __free(kfree) =
		new_request(file_dentry(iocb->ki_filp), op, 0);

	return PTR_ERR_OR_ZERO(request) ?: pcc_host_transfer(request, iter, &iocb->ki_pos);
}

static ssize_t pccfs_read(struct kiocb *iocb, struct iov_iter *to)
{
	loff_t size = i_size_read(file_inode(iocb->ki_filp));

	/* Touch no more of the caller's buffer than the file can fill. */
	iov_iter_truncate(to, max(size - iocb->ki_pos, 0LL));
	return transfer(iocb, to, PCC_HOST_READ);
}

static ssize_t pccfs_write(struct kiocb *iocb, struct iov_iter *from)
{
	struct inode *inode = file_inode(iocb->ki_filp);
	ssize_t done;

	if (is_stream(inode))
		iocb->ki_flags |= IOCB_APPEND;
	inode_lock(inode);
	done = generic_write_checks(iocb, from);
	if (done > 0)
		done = transfer(iocb, from, PCC_HOST_WRITE);
	if (done > 0) {
		if (iocb->ki_pos > i_size_read(inode))
			i_size_write(inode, iocb->ki_pos);
		invalidate_inode_pages2(inode->i_mapping);
	}
	inode_unlock(inode);
	return done;
}

/* Readahead is for mappings alone, since read() would never use what it had read. */
static int pccfs_mmap(struct file *file, struct vm_area_struct *vma)
{
	file->f_ra.ra_pages = VM_READAHEAD_PAGES;
	return generic_file_readonly_mmap(file, vma);
}

static int pccfs_read_folio(struct file *file, struct folio *folio)
{
	struct pcc_host_request *request;
	long done;

	request = new_request(file_dentry(file), PCC_HOST_READ, folio_pos(folio));
	done = PTR_ERR_OR_ZERO(request);
	if (!done) {
		request->spans[0].address = PFN_PHYS(folio_pfn(folio));
		request->spans[0].length = folio_size(folio);
		request->nr_spans = 1;
		done = pcc_host_call(request);
		kfree(request);
	}
	if (done >= 0)
		folio_zero_segment(folio, done, folio_size(folio));
	folio_end_read(folio, done >= 0);
	return min(done, 0L);
}

static const struct inode_operations pccfs_dir_inode_ops = {
	.lookup = pccfs_lookup,
	.create = pccfs_create,
};

static const struct inode_operations pccfs_file_inode_ops = {
	.setattr = pccfs_setattr,
};

static const struct inode_operations pccfs_link_inode_ops = {
	.get_link = pccfs_get_link,
};

static const struct file_operations pccfs_dir_ops = {
	.llseek = generic_file_llseek,
	.read = generic_read_dir,
	.iterate_shared = pccfs_readdir,
};

static const struct file_operations pccfs_file_ops = {
	.llseek = generic_file_llseek,
	.read_iter = pccfs_read,
	.write_iter = pccfs_write,
	.splice_read = copy_splice_read,
	.splice_write = iter_file_splice_write,
	.mmap = pccfs_mmap,
	.get_unmapped_area = thp_get_unmapped_area,
	.fsync = noop_fsync,
};

static const struct address_space_operations pccfs_aops = {
	.read_folio = pccfs_read_folio,
	.migrate_folio = filemap_migrate_folio,
};

static int pccfs_fill_super(struct super_block *sb, struct fs_context *fc)
{
	static const struct super_operations ops = { .statfs = simple_statfs };
	struct inode *root;

	sb->s_magic = PCCFS_MAGIC;
	sb->s_maxbytes = MAX_LFS_FILESIZE;
	sb->s_blocksize = PAGE_SIZE;
	sb->s_blocksize_bits = PAGE_SHIFT;
	sb->s_op = &ops;
	root = make_inode(sb, S_IFDIR | 0755, 0);
	if (IS_ERR(root))
		return PTR_ERR(root);
	sb->s_root = d_make_root(root);
	return sb->s_root ? 0 : -ENOMEM;
}

static int pccfs_get_tree(struct fs_context *fc)
{
	return get_tree_nodev(fc, pccfs_fill_super);
}

static int pccfs_init_context(struct fs_context *fc)
{
	static const struct fs_context_operations ops = { .get_tree = pccfs_get_tree };

	fc->ops = &ops;
	return 0;
}

static int __init pccfs_init(void)
{
	static struct file_system_type type = {
		.name = "pccfs",
		.init_fs_context = pccfs_init_context,
		.kill_sb = kill_anon_super,
	};

	return pcc_present() ? register_filesystem(&type) : 0;
}
fs_initcall(pccfs_init);
