// A call's arguments reduced to words: equal words mean the same problem, spelt the same way.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <cstring>
#include <span>

#include "executor/convert.hpp"
#include "executor/thread_limit.hpp"

namespace linwise {

class Key {
 public:
  using Word = std::uint64_t;
  static constexpr std::size_t kMostWords = 64;

  bool add(Word word) {
    if (size_ == words_.size()) return false;
    words_[size_++] = word;
    hash_ = (hash_ + word + (hash_ >> 32)) * 0x9e3779b97f4a7c15;
    return true;
  }

  std::span<const Word> words() const { return {words_.data(), size_}; }
  std::size_t hash() const { return hash_ >> 32; }

 private:
  std::array<Word, kMostWords> words_;
  std::size_t size_ = 0;
  Word hash_ = 0;
};

class Signature : public Key {
 public:
  static constexpr int kMaxArrays = 6;  // A call with more is served by the miss path.

  // Fails on arguments whose meaning the words would not capture. An exception may then be set.
  bool read(PyObject* const* args, Py_ssize_t positional, PyObject* keywords) {
    add(blas_thread_count());
    const Py_ssize_t named = keywords ? PyTuple_GET_SIZE(keywords) : 0;
    for (Py_ssize_t i = 0; i < positional + named; ++i) {
      if (i >= positional && !add_text(kKeyword, PyTuple_GET_ITEM(keywords, i - positional))) {
        return false;
      }
      if (!(is_pair(args[i]) ? add_pair(args[i]) : add_leaf(args[i]))) return false;
    }
    return true;
  }

  // The arrays among the arguments, in order of appearance. A list counts as the array made of it.
  PyObject* array(int position) const { return arrays_[position]; }
  PyObject* argument(int position) const { return arguments_[position]; }
  int array_count() const { return array_count_; }
  bool is_size(std::size_t word) const { return are_sizes_ >> word & 1; }

 private:
  enum Tag : Word { kArray, kSubclass, kConstant, kInteger, kReal, kText, kKeyword, kPair };
  static constexpr int kTagBits = 3;

  using Key::add;
  bool add(Tag tag, Word value) { return add(value << kTagBits | tag); }

  bool add_flag(bool flag) { return add(kConstant, flag); }

  // Not inlined, so that it costs the usual arguments nothing.
  [[gnu::noinline]] bool add_unusual(PyObject* value) {
    if (PyArray_IsScalar(value, Bool)) return add_flag(PyArrayScalar_VAL(value, Bool));
    if (PyArray_IsScalar(value, Integer) && !PyArray_IsScalar(value, Timedelta)) {
      const Ref number(PyNumber_Index(value));
      return number && add_leaf(number.get());
    }
    if (PyFloat_CheckExact(value) || PyArray_IsScalar(value, Double) ||
        PyArray_IsScalar(value, Float)) {
      return add(kReal, 0) && add(std::bit_cast<Word>(PyFloat_AsDouble(value)));
    }
    if (PyArray_IsScalar(value, Unicode)) return add_text(kText, value);
    // The table keeps the type alive, so its address stands for it.
    if (PyArray_Check(value)) {
      return add(kSubclass, 0) && add(reinterpret_cast<std::uintptr_t>(Py_TYPE(value))) &&
             add_array(value, value);
    }
    if (array_count_ == kMaxArrays || !(PyList_CheckExact(value) || PyTuple_CheckExact(value))) {
      return false;
    }
    const Ref& made = made_[array_count_] = array_of_sequence(value);
    return made && add_array(made.get(), value);
  }

  bool add_leaf(PyObject* value) {
    if (PyArray_CheckExact(value)) return add_array(value, value);
    if (value == Py_True || value == Py_False) return add_flag(value == Py_True);
    if (value == Py_None) return add(kConstant, 2);
    if (PyLong_CheckExact(value)) {
      int overflow;
      const long number = PyLong_AsLongAndOverflow(value, &overflow);
      return !overflow && add(kInteger, 0) && add(static_cast<Word>(number));
    }
    return PyUnicode_CheckExact(value) ? add_text(kText, value) : add_unusual(value);
  }

  // Such as `(lu, piv)`. For a stack SciPy 1.17 gives it as a list, of arrays that could not be
  // joined. Any other sequence is an array written out.
  static bool is_pair(PyObject* value) {
    const bool is_tuple = PyTuple_CheckExact(value);
    if (!(is_tuple || PyList_CheckExact(value)) || Py_SIZE(value) != 2) return false;
    PyObject *first = PySequence_Fast_GET_ITEM(value, 0),
             *second = PySequence_Fast_GET_ITEM(value, 1);
    if (is_tuple) return PyArray_Check(first) || PyList_CheckExact(first);
    return PyArray_Check(first) && PyArray_Check(second) &&
           PyArray_NDIM(as_array(first)) > PyArray_NDIM(as_array(second));
  }

  bool add_pair(PyObject* pair) {
    if (!add(kPair, 0) || !add_leaf(PySequence_Fast_GET_ITEM(pair, 0))) return false;
    PyObject* second = PySequence_Fast_GET_ITEM(pair, 1);
    PyArrayObject* flags = as_array(second);
    if (!PyArray_CheckExact(second) || PyArray_TYPE(flags) != NPY_BOOL) return add_leaf(second);
    // `cho_factor` repeats its flag for each matrix of a stack.
    if (!PyArray_ISONESEGMENT(flags) || PyArray_SIZE(flags) == 0) return false;
    const auto* first = static_cast<const npy_bool*>(PyArray_DATA(flags));
    return std::equal(first + 1, first + PyArray_SIZE(flags), first) && add_flag(*first);
  }

  bool add_array(PyObject* object, PyObject* argument) {
    PyArrayObject* array = as_array(object);
    if (array_count_ == kMaxArrays || !PyArray_ISNUMBER(array)) return false;
    arguments_[array_count_] = argument;
    arrays_[array_count_++] = object;
    constexpr int kLayout = NPY_ARRAY_C_CONTIGUOUS | NPY_ARRAY_F_CONTIGUOUS | NPY_ARRAY_ALIGNED;
    const Word description = Word(PyArray_FLAGS(array) & kLayout) << 24 |
                             Word(PyArray_ISNOTSWAPPED(array)) << 16 |
                             Word(PyArray_TYPE(array)) << 8 | Word(PyArray_NDIM(array));
    bool fits = add(kArray, description);
    for (int axis = 0; fits && axis < PyArray_NDIM(array); ++axis) {
      fits = add(PyArray_DIM(array, axis));
      are_sizes_ |= Word{1} << (words().size() - 1);
    }
    return fits;
  }

  bool add_text(Tag tag, PyObject* text) {
    if (!PyUnicode_IS_ASCII(text)) return false;
    const Py_ssize_t length = PyUnicode_GET_LENGTH(text);
    const Py_UCS1* letters = PyUnicode_1BYTE_DATA(text);
    bool fits = add(tag, length);
    if (length < 8) {
      Word word = 0;
      for (Py_ssize_t i = 0; i < length; ++i) word = word << 8 | letters[i];
      return fits && add(word);
    }
    // The last word overlaps the one before.
    for (Py_ssize_t start = 0; fits && start < length; start += 8) {
      Word word;
      std::memcpy(&word, letters + std::min(start, length - 8), sizeof word);
      fits = add(word);
    }
    return fits;
  }

  Word are_sizes_ = 0;  // A bit for each word.
  std::array<PyObject*, kMaxArrays> arrays_, arguments_;
  std::array<Ref, kMaxArrays> made_;
  int array_count_ = 0;
};

}  // namespace linwise
