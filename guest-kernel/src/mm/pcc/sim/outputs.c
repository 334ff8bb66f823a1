// SPDX-License-Identifier: GPL-2.0
/*
 * Keeps the data of a program's output files on the host, where it takes none
 * of the memory that is being studied.
 *
 * Such a file is a tmpfs file with no pages, so it can be renamed, linked and
 * removed like any other. Mapping a file needs pages, so mmap() moves its data
 * into guest memory for good.
 */
#include <linux/shmem_fs.h>
#include <linux/slab.h>
#include <linux/uio.h>

#include "sim.h"

struct name {
	struct list_head node;
	char text[];
};

static DEFINE_MUTEX(output_lock);
static LIST_HEAD(names);
static u32 nr_outputs;

static const struct file_operations output_ops, *tmpfs_ops;
static const struct inode_operations *tmpfs_inode_ops;
static struct inode_operations output_inode_ops;

static bool is_on_host(const struct inode *inode)
{
	return READ_ONCE(inode->i_fop) == &output_ops;
}

static struct pcc_host_request *new_request(const struct inode *inode, u32 op)
{
	struct pcc_host_request *request;

	request = kmalloc(sizeof(*request), GFP_KERNEL | __GFP_NOFAIL);
	snprintf(request->path, sizeof(request->path), "/out/spool.%u", inode->i_generation);
	request->op = op;
	request->nr_spans = 0;
	return request;
}

static long resize(const struct inode *inode, loff_t size)
{
	struct pcc_host_request *request __free(kfree) = new_request(inode, PCC_HOST_RESIZE);

	request->offset = size;
	return pcc_host_call(request);
}

static ssize_t transfer(const struct inode *inode, u32 op, struct iov_iter *iter,
			loff_t *pos)
{
	struct pcc_host_request *request __free(kfree) = new_request(inode, op);

	return pcc_host_transfer(request, iter, pos);
}

static ssize_t output_read(struct kiocb *iocb, struct iov_iter *to)
{
	struct inode *inode = file_inode(iocb->ki_filp);

	if (!is_on_host(inode))
		return tmpfs_ops->read_iter(iocb, to);
	iov_iter_truncate(to, max(i_size_read(inode) - iocb->ki_pos, 0LL));
	return transfer(inode, PCC_HOST_READ, to, &iocb->ki_pos);
}

static ssize_t output_write(struct kiocb *iocb, struct iov_iter *from)
{
	struct inode *inode = file_inode(iocb->ki_filp);
	ssize_t done;

	inode_lock(inode);
	if (!is_on_host(inode)) {
		inode_unlock(inode);
		return tmpfs_ops->write_iter(iocb, from);
	}
	done = generic_write_checks(iocb, from);
	if (done > 0)
		done = file_update_time(iocb->ki_filp) ?:
		       transfer(inode, PCC_HOST_WRITE, from, &iocb->ki_pos);
	if (done > 0 && iocb->ki_pos > i_size_read(inode))
		i_size_write(inode, iocb->ki_pos);
	inode_unlock(inode);
	return done;
}

static int move_into_memory(struct inode *inode)
{
	loff_t pos = 0;

	while (pos < i_size_read(inode)) {
		struct folio *folio = shmem_read_folio(inode->i_mapping, pos >> PAGE_SHIFT);
		struct iov_iter iter;
		struct bio_vec vec;
		ssize_t done;

		if (IS_ERR(folio))
			return PTR_ERR(folio);
		bvec_set_folio(&vec, folio, folio_size(folio), 0);
		iov_iter_bvec(&iter, ITER_DEST, &vec, 1, vec.bv_len);
		done = transfer(inode, PCC_HOST_READ, &iter, &pos);
		folio_lock(folio);
		folio_mark_dirty(folio);
		folio_unlock(folio);
		folio_put(folio);
		if (done <= 0)
			return done ?: -EIO;
	}
	WRITE_ONCE(inode->i_fop, tmpfs_ops);
	return 0;
}

static int output_mmap(struct file *file, struct vm_area_struct *vma)
{
	struct inode *inode = file_inode(file);
	int err = 0;

	if (is_on_host(inode)) {
		/* A writer may hold the inode's lock while it waits for our mmap lock. */
		if (!inode_trylock(inode))
			return -EAGAIN;
		if (is_on_host(inode))
			err = move_into_memory(inode);
		inode_unlock(inode);
	}
	return err ?: tmpfs_ops->mmap(file, vma);
}

static int output_setattr(struct mnt_idmap *idmap, struct dentry *dentry, struct iattr *attr)
{
	struct inode *inode = d_inode(dentry);
	int err = tmpfs_inode_ops->setattr(idmap, dentry, attr);

	if (!err && is_on_host(inode) && (attr->ia_valid & ATTR_SIZE))
		err = resize(inode, attr->ia_size);
	return err;
}

static const struct file_operations output_ops = {
	.open = generic_file_open,
	.llseek = generic_file_llseek,
	.read_iter = output_read,
	.write_iter = output_write,
	.splice_read = copy_splice_read,
	.splice_write = iter_file_splice_write,
	.mmap = output_mmap,
	.fsync = noop_fsync,
};

static bool is_output(const struct dentry *dentry)
{
	struct name *name;

	list_for_each_entry(name, &names, node)
		if (!strcmp(name->text, dentry->d_name.name))
			return true;
	return false;
}

void pcc_redirect_output(struct dentry *dentry, struct inode *inode)
{
	if (!current->pcc_workload || !S_ISREG(inode->i_mode))
		return;
	guard(mutex)(&output_lock);
	if (!is_output(dentry))
		return;
	inode->i_generation = nr_outputs++;
	if (resize(inode, 0))
		return;
	if (!tmpfs_ops) {
		tmpfs_ops = inode->i_fop;
		tmpfs_inode_ops = inode->i_op;
		output_inode_ops = *tmpfs_inode_ops;
		output_inode_ops.setattr = output_setattr;
	}
	inode->i_fop = &output_ops;
	inode->i_op = &output_inode_ops;
}

/* Adds the name of an output file. The name has no folder, and no newline is removed. */
static ssize_t output_add_store(struct kobject *kobj, struct kobj_attribute *attr,
				const char *buf, size_t count)
{
	struct name *name = kzalloc(struct_size(name, text, count + 1), GFP_KERNEL);

	if (!name)
		return -ENOMEM;
	memcpy(name->text, buf, count);
	guard(mutex)(&output_lock);
	list_add(&name->node, &names);
	return count;
}
PCC_FILE(output_add, WO);
